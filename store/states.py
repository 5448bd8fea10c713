"""A state that barely changed is stored as its difference from an earlier whole one.

A difference is a line of numbers, three to a piece, and then the new bytes. Each piece takes so many new bytes, then
copies a stretch of the base: `new offset length`.
"""

ANCHOR = 32
SMALLEST = 256
MAX_PIECES = 32


def difference(base: bytes, state: bytes) -> bytes | None:
    """None if storing `state` whole is about as cheap, or if a claim would have to read much more."""
    if len(state) < SMALLEST or len(base) > 2 * len(state):
        return None
    numbers, fresh, done = [], [], 0
    for start, offset, length in sorted(_matches(base, state)):
        numbers += [start - done, offset, length]
        fresh.append(state[done:start])
        done = start + length
    stored = b"".join([" ".join(map(str, numbers)).encode(), b"\n", *fresh, state[done:]])
    return stored if len(stored) < len(state) / 2 else None


def whole(stored: bytes, base: bytes | None = None) -> bytes:
    if base is None:
        return stored
    line, _, fresh = stored.partition(b"\n")
    numbers, pieces, done = iter(map(int, line.split())), [], 0
    for new, offset, length in zip(numbers, numbers, numbers, strict=True):
        pieces += [fresh[done : done + new], base[offset : offset + length]]
        done += new
    return b"".join([*pieces, fresh[done:]])


def _matches(base: bytes, state: bytes) -> list[tuple[int, int, int]]:
    """Look for the middle of each unmatched stretch in the base, and grow what is found both ways."""
    found, stretches = [], [(0, len(state))]
    for _ in range(MAX_PIECES):
        if not stretches:
            break
        low, high = stretches.pop(0)
        middle = (low + high - ANCHOR) // 2
        anchor = state[middle : middle + ANCHOR]
        at = middle if base.startswith(anchor, middle) else base.find(anchor)
        if at < 0:
            start = end = middle + ANCHOR // 2
        else:
            start = middle - _common(state[low:middle][::-1], base[max(0, at - middle + low) : at][::-1])
            end = middle + _common(state[middle:high], base[at : at + high - middle])
            found.append((start, at - (middle - start), end - start))
        stretches += [(a, b) for a, b in ((low, start), (end, high)) if b - a >= 2 * ANCHOR]
    return found


def _common(a: bytes, b: bytes) -> int:
    """The length of their common beginning."""
    done, step = 0, 4096
    while True:
        left, right = a[done : done + step], b[done : done + step]
        if left != right or len(left) < step:
            size = min(len(left), len(right))
            unlike = int.from_bytes(left[:size]) ^ int.from_bytes(right[:size])
            return done + size - (unlike.bit_length() + 7) // 8
        done += step
