#!/usr/bin/env bash
# Unpacks the ocloc of Debian's unstable suite into a folder, by default from this machine's own apt mirror.
# It installs nothing and needs no root. The result is FOLDER/ocloc, which runs with the libraries unpacked beside it.
set -euo pipefail

folder=$(realpath -m "${1:?usage: get-ocloc.sh FOLDER [MIRROR]}")
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
# shellcheck disable=SC2016 # apt fills in the field
mirror=${2:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | awk '/\/debian\/?$/ && !found++')}
: "${mirror:?the apt of this machine has no Debian mirror, so name one with --mirror}"
[ -e $keyring ] || { echo "Debian's keys are missing: install the package debian-archive-keyring" >&2 && exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial "$folder"
touch "$work/status"
echo "deb [arch=amd64 signed-by=$keyring] $mirror sid main" >"$work/sources.list"
apt=(
    apt-get -qq -o APT::Sandbox::User="$(id -un)" -o APT::Update::Error-Mode=any -o Acquire::Languages=none
    -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::State="$work" -o Dir::State::status="$work/status" -o Dir::Cache="$work"
)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends intel-ocloc libigc2 libigdfcl2 libigc2-tools
for package in "$work"/archives/*.deb; do
    dpkg --extract "$package" "$folder/root"
done

programs=("$folder"/root/usr/bin/ocloc-*)
ln -sfr "${programs[-1]}" "$folder/root/ocloc"
cat >"$folder/ocloc" <<'END'
#!/bin/sh
root=$(dirname "$(realpath "$0")")/root
libraries=$root/usr/lib/x86_64-linux-gnu
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" "$root/ocloc" "$@"
END
chmod +x "$folder/ocloc"
echo "ocloc $("$folder/ocloc" --version) is $folder/ocloc"
