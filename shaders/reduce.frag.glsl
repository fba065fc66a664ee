#version 330 core
// Averages each square of factor x factor texels of a view, or the part of it within the view.

uniform sampler2D image;
uniform ivec2 image_size;
uniform ivec2 phase;     // the position of image's origin in the first square
uniform ivec4 seam;      // xy: the first texel after a torus's seam; zw: the padding before it
uniform int factor;
uniform bool has_states; // whether image holds cell states, not densities
uniform float min_value; // the output for a non-empty square is at least this

out float density;

void main() {
    ivec2 corner = ivec2(gl_FragCoord.xy) * factor - phase;
    // The square before the seam is padded, so that squares stay aligned to the coordinates.
    ivec2 is_wrapped = ivec2(greaterThanEqual(corner, seam.xy));
    corner -= is_wrapped * seam.zw;
    ivec2 limit = max(seam.xy, is_wrapped * image_size);
    ivec2 first = max(corner, 0), stop = min(corner + factor, limit);
    float sum = 0.0;
    for (int y = first.y; y < stop.y; y++) {
        for (int x = first.x; x < stop.x; x++) {
            float value = texelFetch(image, ivec2(x, y), 0).r;
            sum += has_states ? sign(value) : value;
        }
    }
    density = max(sum / float((stop.x - first.x) * (stop.y - first.y)), sign(sum) * min_value);
}
