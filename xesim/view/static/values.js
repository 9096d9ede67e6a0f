// The values that a message moved: from their bytes to their labels.
function halfToNumber(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

// The types of a byte or less, each from its bits. `overflow` gives the codes that are no finite number.
function smallFloat(exponentBits, fractionBits, overflow) {
  return (bits) => {
    const size = 1 << (exponentBits + fractionBits);
    const [sign, code] = [bits & size ? -1 : 1, bits % size];
    const [exponent, fraction] = [code >> fractionBits, (code % (1 << fractionBits)) / (1 << fractionBits)];
    const unit = 2 ** (Math.max(exponent, 1) - (1 << (exponentBits - 1)) + 1);
    return sign * (overflow[code] ?? (exponent ? 1 + fraction : fraction) * unit);
  };
}
const NARROW = {
  e4m3: smallFloat(4, 3, { 0x7f: NaN }),
  e5m2: (bits) => halfToNumber(bits << 8),
  e2m1: smallFloat(2, 1, {}),
  e8m0: (bits) => (bits === 255 ? NaN : 2 ** (bits - 127)),
  int4: (bits) => (bits << 28) >> 28,
  uint4: (bits) => bits & 15,
};

function decode(base64, dtype) {
  const { buffer } = Uint8Array.from(atob(base64 ?? ""), (each) => each.charCodeAt(0));
  if (dtype in NARROW) return Array.from(new Uint8Array(buffer), NARROW[dtype]);
  if (dtype.endsWith("x2")) return [...new Uint8Array(buffer)];
  if (dtype === "fp16") return Array.from(new Uint16Array(buffer), halfToNumber);
  if (dtype === "bf16") return [...new Float32Array(Uint32Array.from(new Uint16Array(buffer), (bits) => bits << 16).buffer)];
  const types = {
    bool: Uint8Array, int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
    uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
    tf32: Float32Array, fp32: Float32Array, fp64: Float64Array,
  };
  return [...new types[dtype](buffer)];
}

function exactly(value) {
  return Object.is(value, -0) ? "-0" : String(value).replace("Infinity", "inf").replace("NaN", "nan");
}

// About three digits, and `more`. Only a whole number looks like one. numbers.py has the same rule.
function brief(value, more) {
  const size = Math.abs(value);
  if (!Number.isFinite(value) || (Number.isInteger(value) && size < 1e5)) return exactly(value);
  if (size >= 0.01 && size < 1e5) return value.toFixed((size < 10 ? 2 : 1) + more);
  return value.toExponential(2 + more).replace(/\.?0*e\+?/, "e");
}

// A label for each value. Two that differ never read the same.
function labelsOf(values, dtype) {
  if (dtype.endsWith("x2")) return values.map((byte) => [byte, byte >> 4].map(NARROW[dtype.slice(0, -2)]).map(exactly).join("|"));
  if (!/^(fp|bf|tf|e\d)/.test(dtype)) return values.map(String);
  const labels = new Map();
  let unclear = [...new Set(values)];
  for (let more = 0; unclear.length && more < 20; more++) {
    const alike = new Map();
    for (const value of unclear) {
      const label = brief(value, more);
      labels.set(value, label);
      alike.set(label, [...(alike.get(label) ?? []), value]);
    }
    unclear = [...alike.values()].filter((each) => each.length > 1).flat();
  }
  return values.map((value) => (value === 0 ? exactly(value) : labels.get(value)));
}
