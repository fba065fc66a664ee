// Unsigned 64-bit arithmetic on (low, high) pairs, because 64-bit integers are optional in WebGPU.

alias u64_pair = vec2<u32>;

fn is_less(a: u64_pair, b: u64_pair) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn add_u64(a: u64_pair, b: u64_pair) -> u64_pair {
    let low = a.x + b.x;
    return u64_pair(low, a.y + b.y + u32(low < a.x));
}

fn subtract_u64(a: u64_pair, b: u64_pair) -> u64_pair {
    return u64_pair(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn multiply_wide(a: u32, b: u32) -> u64_pair {
    let lower = (a & 0xffffu) * (b & 0xffffu);
    let middle = (a >> 16u) * (b & 0xffffu) + (lower >> 16u);
    let upper = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return u64_pair(a * b, (a >> 16u) * (b >> 16u) + (middle >> 16u) + (upper >> 16u));
}

fn multiply_u64(a: u64_pair, b: u64_pair) -> u64_pair {
    return multiply_wide(a.x, b.x) + u64_pair(0u, a.x * b.y + a.y * b.x);
}

// The carried bits are shifted twice, because WGSL takes a shift count modulo 32.
fn shift_left_u64(a: u64_pair, count: u64_pair) -> u64_pair {
    let n = count.x & 31u;
    let shifted = u64_pair(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
    return select(shifted, u64_pair(0u, shifted.x), count.x >= 32u);
}

fn shift_right_u64(a: u64_pair, count: u64_pair) -> u64_pair {
    let n = count.x & 31u;
    let shifted = u64_pair((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n);
    return select(shifted, u64_pair(shifted.y, 0u), count.x >= 32u);
}

// The divisor must be below 2**63.
fn divide_u64(a: u64_pair, b: u64_pair) -> u64_pair {
    if (a.y | b.y) == 0u {
        return u64_pair(a.x / b.x, 0u);
    }
    var bits = a;
    var remainder = u64_pair();
    for (var index = 0u; index < 64u; index++) {
        remainder = add_u64(remainder, remainder) | u64_pair(bits.y >> 31u, 0u);
        bits = add_u64(bits, bits);
        if !is_less(remainder, b) {
            remainder = subtract_u64(remainder, b);
            bits.x |= 1u;
        }
    }
    return bits;
}
