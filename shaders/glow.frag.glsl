#version 330 core
// Copies image to red, and writes to green a glow that is 1 where a byte changed and then decays.

uniform sampler2D image;
uniform sampler2D previous_output; // this program's last output
uniform ivec2 offset;              // the position of image's origin in previous_output
uniform ivec2 previous_size;       // zero if the two cannot be compared
uniform ivec2 block_counts;        // the universe's size, at which previous_output wraps
uniform float decay_factor;        // the fraction of the glow that remains

out vec2 value_and_glow;

void main() {
    ivec2 texel = ivec2(gl_FragCoord.xy);
    ivec2 previous_texel = texel + offset;
    previous_texel -= block_counts * ivec2(greaterThanEqual(previous_texel, block_counts));
    bool has_previous = all(greaterThanEqual(previous_texel, ivec2(0)))
        && all(lessThan(previous_texel, previous_size));
    float value = texelFetch(image, texel, 0).r;
    vec2 previous = texelFetch(previous_output, has_previous ? previous_texel : ivec2(0), 0).rg;
    // Subtract 1/255, or rounding to 8 bits would stop the decay above zero.
    float decayed = previous.g * decay_factor - (decay_factor < 1.0 ? 0.004 : 0.0);
    value_and_glow = vec2(value, has_previous ? (value != previous.r ? 1.0 : decayed) : 0.0);
}
