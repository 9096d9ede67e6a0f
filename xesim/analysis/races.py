"""Words for races: both sides, the elements, and what would order them."""

from __future__ import annotations

from xesim.analysis.advice import advise_barrier, advise_compiled_barrier, advise_fence
from xesim.analysis.dialects import dialect_of
from xesim.analysis.gaps import is_in_gap
from xesim.analysis.guesses import is_a_guess
from xesim.analysis.handovers import Story
from xesim.analysis.overruns import suspect_overrun
from xesim.analysis.parties import party_of
from xesim.analysis.places import Place, place_of
from xesim.engine.assembly.loops import survey_loops
from xesim.engine.handovers import Chain, Gap
from xesim.engine.ledgers import register_at
from xesim.engine.log import Log
from xesim.engine.vm import order, steps
from xesim.hardware.arch import Arch
from xesim.hardware.choices import CacheHint, MemSpace
from xesim.hardware.dtypes import Array
from xesim.hardware.findings import Finding, Severity
from xesim.hardware.rules import RULES
from xesim.ir import operations as ops

_VERBS = {
    steps.LOAD: ("reads", "reading"),
    steps.STORE: ("writes", "writing"),
    steps.ATOMIC: ("atomically updates", "atomically updating"),
    steps.ATOMIC_LOAD: ("atomically reads", "atomically reading"),
}
_PLAIN = steps.LOAD, steps.STORE
_ACCESS = "site", "buffer", "offset"
_UPDATES = {steps.FETCH, steps.UPDATE}
_RECIPE = (
    "To hand data over, a work-group writes it, calls {0} and then changes a flag atomically; "
    "the other waits for that flag with an atomic, and calls {1} before it goes on."
)


def describe_races(log: Log, arch: Arch) -> list[Finding]:
    def lowest_first(index: int) -> tuple[int, ...]:
        race = log.races[index]
        return int(race["later"]["group"]), int(race["later_site"]), int(race["earlier_site"])

    races = (_Race(log, index) for index in sorted(range(len(log.races)), key=lowest_first))
    return [race.describe() for race in races if race.matters_on(arch) and not (race.is_in_gap or race.is_a_guess)]


class _Race:
    def __init__(self, log: Log, index: int) -> None:
        self._log, self._index, self._record = log, index, log.races[index]
        self._earlier, self._later = self._record["earlier"], self._record["later"]
        self._own, self._other = (
            party_of(each, log, int(self._record["offset"])) for each in (self._later, self._earlier)
        )
        self._space, self._dialect = log.bindings[int(self._later["buffer"])].buffer.space, dialect_of(log)
        self._is_in_one_group = self._own.group == self._other.group

    def matters_on(self, arch: Arch) -> bool:
        """A store that no fence writes out is lost only if it stays in L1."""
        if self._record["verdict"] != order.IN_CACHE:
            return True
        hint = self._message_of(self._earlier).hints.l1
        return hint is CacheHint.write_back or (hint is CacheHint.none and arch.l1_writes_back)

    @property
    def is_in_gap(self) -> bool:
        log, offset = self._log, int(self._record["offset"])
        loads = (each for each in (self._earlier, self._later) if each["action"] == steps.LOAD)
        return any(
            is_in_gap(log.launch.program, log.sites[int(each["site"])].instruction, register_at(each, offset))
            for each in loads
            if log.launch and log.launch.program.compiled
        )

    @property
    def is_a_guess(self) -> bool:
        log, (load, other) = (
            self._log,
            sorted((self._earlier, self._later), key=lambda each: each["action"] != steps.LOAD),
        )
        if not (self._dialect.is_compiled and load["action"] == steps.LOAD and other["action"] == steps.ATOMIC):
            return False
        return bool(log.launch and is_a_guess(log.launch.program, log.sites[int(load["site"])].instruction))

    def describe(self) -> Finding:
        record, log, verdict = self._record, self._log, int(self._record["verdict"])
        place, other_place = (self._shared_place(each) for each in (self._later, self._earlier))
        who, rival = (
            each.name + f" {'in' if each.work_item else 'of'} group {each.group}" * (not self._is_in_one_group)
            for each in (self._own, self._other)
        )
        it = "it" if other_place.buffer == place.buffer else f"the same bytes as {other_place}"
        action, chain = f"{who} {self._verbs(self._later)[0]} {place}", self._chain
        is_stale = verdict in (order.STALE_READ, order.STALE_AFTER_FENCE)
        story = Story(chain, log, verdict, log.witnesses[self._index]) if chain else None
        severity: Severity | None = None
        if is_stale:
            rule, message = "stale-read", f"{action}, which {rival} handed over, and may get an old copy from L1"
            severity, hint = "warning" if verdict == order.STALE_AFTER_FENCE else None, self._stale_hint(story)
        elif verdict == order.IN_CACHE:
            rule, message = "unflushed-release", f"{action}, which {rival} handed over, and may have left in its own L1"
            hint = story.hint if story else ""
        elif self._is_overwrite:
            rule, message = (
                "atomic-overwrite",
                f"{action} while {rival} may still be {self._verbs(self._earlier)[1]} {it}",
            )
            story, hint = None, ""
        elif verdict == order.UNFENCED and not self._was_told_by_an_atomic:
            story, (rule, message, hint) = None, self._lack_of_fence(f"{action}, and {rival} wrote {it}")
        else:
            rule = self._race_rule
            message, hint = (
                f"{action} while {rival} may still be {self._verbs(self._earlier)[1]} {it}",
                self._hint(story),
            )
        if rule == "slm-race" and (overrun := suspect_overrun(place, (self._own, self._other), log)):
            hint = f"{overrun} {hint}"
        if (others := int(record["groups"]) - 1) > 0 and self._is_in_one_group:
            hint = f"{hint or RULES[rule].hint} Also in {others:,} other group{'s' * (others > 1)}."
        fields = self._own.fields | place.fields | {"other": self._other, "handover": story and story.handover}
        return RULES[rule].finding(message + place.rows, hint, severity, count=int(record["count"]), **fields)

    def _lack_of_fence(self, opening: str) -> tuple[str, str, str]:
        """The rule, the message and the hint, where a barrier orders the two threads but not their memory."""
        rule, message = "nbarrier-missing-fence", f"{opening} with no fence before its arrival"
        if not self._dialect.is_compiled:
            return rule, message, f"Call {self._group_fence} between line {self._other.line} and arrive."
        sync = self._log.sites[int(self._record["last_sync"])].instruction
        if not isinstance(sync.op, ops.Wait):
            rule, message = self._race_rule, f"{opening} with no fence before the barrier between them"
        return rule, message, advise_fence(sync, self._space, self._other, self._dialect)

    @property
    def _chain(self) -> Chain | None:
        """Two writers are taken to be out of order only if a reader is so too, or if just a fence is wanting."""
        chain, chains = self._log.chains.get(self._index), self._log.chains.values()
        if chain and self._dialect.is_compiled and all(chain.data[each] == chain.signal[each] for each in _ACCESS):
            return None  # nothing is handed over: the one access is the signal itself
        if chain is None or not chain.has_two_writers or chain.gap in (Gap.NO_RELEASE, Gap.NARROW_SCOPE):
            return chain
        is_borne_out = any(each.signal["site"] == chain.signal["site"] and not each.has_two_writers for each in chains)
        return chain if is_borne_out else None

    @property
    def _race_rule(self) -> str:
        return "slm-race" if self._space is MemSpace.local else "global-race"

    @property
    def _group_fence(self) -> str:
        return self._dialect.group_fence_for(self._space)

    @property
    def _is_overwrite(self) -> bool:
        roles = {int(self._earlier["role"]), int(self._later["role"])}
        return steps.OVERWRITE in roles and not roles.isdisjoint(_UPDATES)

    @property
    def _was_told_by_an_atomic(self) -> bool:
        site = int(self._record["last_sync"])
        return site >= 0 and isinstance(self._log.sites[site].instruction.op, ops.SendAtomic)

    def _message_of(self, touch: Array) -> ops.Send:
        op = self._log.sites[int(touch["site"])].instruction.op
        assert isinstance(op, ops.Send)
        return op

    def _verbs(self, touch: Array) -> tuple[str, str]:
        is_overwrite = touch["role"] == steps.OVERWRITE
        return ("atomically overwrites", "atomically overwriting") if is_overwrite else _VERBS[int(touch["action"])]

    def _shared_place(self, touch: Array) -> Place:
        """The run of bytes that both sides touch, around the first conflict, as one side names it."""
        starts, ends = [], []
        for each in (self._earlier, self._later):
            along = self._record["offset"] - each["offset"]
            row = min(along // each["pitch"], each["rows"] - 1) if each["pitch"] else 0
            starts.append(int(each["offset"] + row * each["pitch"]))
            ends.append(starts[-1] + int(each["nbytes"]))
        first, last = max(starts), min(ends) - 1
        if self._own.lane is not None or self._other.lane is not None:  # the rest of the run is other work-items'
            first = last = int(self._record["offset"])
        place = place_of(touch, self._log, first, last)
        for each in (self._later, self._earlier):
            if isinstance(op := self._message_of(each), ops.SendBlock2d) and op.is_compiled and each["rows"] > 1:
                return place.on_surface(self._log.bindings[int(touch["buffer"])], int(each["pitch"]), op.elem_bytes)
        return place

    def _hint(self, story: Story | None) -> str:
        if story:
            return story.hint
        if self._dialect.is_compiled and not self._is_in_one_group and (hint := self._total_hint()):
            return self._flag_hint() or hint
        atomics = [op for op, _ in self._log.visits if isinstance(op, ops.SendAtomic)]
        if not self._is_in_one_group:
            hint = f"Nothing orders two work-groups but a hand-over. {RULES['global-race'].hint}"
            recipe = _RECIPE.format(self._dialect.fence, "it" if self._dialect.is_compiled else self._dialect.fence)
            return self._flag_hint() or (f"{hint} {recipe}" if atomics else hint)
        hint = (advise_compiled_barrier if self._dialect.is_compiled else advise_barrier)(self._record, self._log)
        if self._was_told_by_an_atomic or any(op.space is MemSpace.local and not op.is_blind for op in atomics):
            hint += (
                f" If an atomic is to order them, call {self._group_fence} between the first access and that atomic."
            )
        return hint

    def _total_hint(self) -> str:
        """For a plain access to a word that other work-groups are updating."""
        sides = {int(self._earlier["action"]): self._other, int(self._later["action"]): self._own}
        if sides.keys() == {steps.STORE, steps.ATOMIC}:
            return (
                f"Work-groups start in no order, and no barrier joins them. If line {sides[steps.STORE].line} sets a "
                "first value, set it before the launch. Otherwise make that store an atomic update too."
            )
        if sides.keys() == {steps.LOAD, steps.ATOMIC}:
            return (
                f"If any recent value will do, make the load at line {sides[steps.LOAD].line} "
                f"{self._dialect.atomic_load}. If it needs the final one, read it in a later launch."
            )
        return ""

    def _flag_hint(self) -> str:
        """For a word that one side treats as a flag, and the other as plain memory."""
        plain, flag = sorted((self._earlier, self._later), key=lambda each: each["action"] not in _PLAIN)
        is_flag = flag["role"] in (steps.PEEK, steps.OVERWRITE) or self._is_polled(plain)
        is_one_word = plain["rows"] == 1 and plain["nbytes"] == self._message_of(flag).elem_bytes
        if plain["action"] not in _PLAIN or flag["action"] in _PLAIN or not (is_flag and is_one_word):
            return ""
        line, op = party_of(plain, self._log).line, "load" if plain["action"] == steps.LOAD else "store"
        atomic = self._dialect.atomic_load if op == "load" else self._dialect.atomic_store
        return f"A flag needs atomics on both sides. Make the {op} at line {line} {atomic}."

    def _is_polled(self, touch: Array) -> bool:
        launch, origin = self._log.launch, self._log.sites[int(touch["site"])].instruction.origin
        loops = survey_loops(launch.program.body).values() if launch else ()
        return any(each.origin == origin for loop in loops for each in loop.polls)

    def _stale_hint(self, story: Story | None) -> str:
        if story:
            return story.hint
        load = party_of(self._log.witnesses[self._index], self._log)
        return f"Line {load.line} may have loaded that cache line earlier. {RULES['stale-read'].hint}"
