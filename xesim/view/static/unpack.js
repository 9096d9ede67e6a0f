// Undoes numbers.py's pack.
function unpack(packed) {
  const numbers = [];
  let last = 0;
  for (const entry of packed) {
    const [step, times] = Array.isArray(entry) ? entry : [entry, 1];
    for (let i = 0; i < times; i++) numbers.push((last += step));
  }
  return numbers;
}
