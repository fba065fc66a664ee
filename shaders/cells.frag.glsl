#version 330 core
// Colours an image that has one byte per cell or per block of cells.
//
// The host computes each pixel's texel exactly, once per column and row of the window, because a
// float has too little precision for the coordinates of a large universe. index_maps.py describes
// the entries. A software renderer pays for every instruction, so each feature is a define:
//
//   LINEAR     no index map: texels are a linear function of the pixel, and there are no flags
//   DENSITIES  the bytes are densities, which are shaded
//   FILTERED   with DENSITIES: a pixel may overlap several blocks
//   GLOW       the bytes are states, and the image's green channel is a glow
//   SHEARED    each row of cells has a horizontal offset
//   HEXAGONS   as SHEARED, and cells are hexagons

const int GRID_LINE = 1, BOLD_LINE = 2, SEAM = 4, DUPLICATE = 8, OUTSIDE = 16;
const int WEIGHT_SHIFT = 5, TEXEL_SHIFT = 9, FLAG_MASK = 31, SUBCELL_COUNT = 256;

uniform isampler2D index_map;    // row 0 for the canvas's columns, row 1 for its rows
uniform ivec2 map_origin;        // the pixel whose entries are first in index_map
uniform isampler2D lattice;      // see compute_lattice_table
uniform int row_step;            // the pixels from a hexagon's corner into the adjacent row
uniform vec4 texel_transform;    // with LINEAR: texel = pixel * xy + zw
uniform sampler2D image;
uniform sampler2D colour_table;  // row 0 for unchanged cells, row 1 for the glow
uniform sampler2D shading;       // red: 1/2 + the tone offset; green: the glow
uniform vec4 shading_transform;  // coordinates in shading = texel * xy + zw
uniform ivec4 seam;              // as in reduce.frag.glsl, for the blocks of shading
uniform vec4 grid_colour;        // alpha is the opacity of the lines
uniform vec3 background_colour;
uniform vec3 bold_colour;
uniform vec3 seam_colour;
uniform vec3 outside_colour;

out vec4 colour;

vec4 look_up_colour(int index, int row) {
    return texelFetch(colour_table, ivec2(index, row), 0);
}

#ifdef DENSITIES
vec4 compute_cell_colour(ivec2 texel, ivec2 entry) {
    vec2 position = vec2(texel) + vec2(entry >> WEIGHT_SHIFT & 15) / 16.0;
#ifdef FILTERED
    // Texels beyond the view have weight 0.
    ivec2 first = ivec2(position - 0.5), last = min(first + 1, textureSize(image, 0) - 1);
    vec2 share = position - 0.5 - vec2(first);
    vec4 weights = vec4(1.0 - share.x, share.x, 1.0 - share.x, share.x)
        * vec4(1.0 - share.yy, share.yy);
    vec4 densities = vec4(
        texelFetch(image, first, 0).r, texelFetch(image, ivec2(last.x, first.y), 0).r,
        texelFetch(image, ivec2(first.x, last.y), 0).r, texelFetch(image, last, 0).r
    );
    float coverage = dot(weights, sign(densities));
    float density = dot(weights, densities) / max(coverage, 1e-3);
#else
    float density = texelFetch(image, texel, 0).r, coverage = sign(density);
#endif
    position += vec2(greaterThanEqual(texel, seam.xy)) * vec2(seam.zw);
    vec2 shade = textureLod(shading, position * shading_transform.xy + shading_transform.zw, 0.0).rg;
    int index = int(1.5 + 254.0 * clamp(sqrt(density) + shade.r - 0.5, 0.0, 1.0));
    vec4 tone = mix(look_up_colour(index, 0), look_up_colour(index, 1), shade.g);
    return mix(vec4(background_colour, 1.0), tone, coverage);
}
#else
vec4 compute_cell_colour(ivec2 texel, ivec2 entry) {
    vec2 cell = texelFetch(image, texel, 0).rg;
    int state = int(cell.r * 255.0 + 0.5);
#ifdef GLOW
    return mix(look_up_colour(state, 0), look_up_colour(state, 1), cell.g);
#else
    return look_up_colour(state, 0);
#endif
}
#endif

ivec2 fetch_entries(ivec2 index) {
    return ivec2(
        texelFetch(index_map, ivec2(index.x, 0), 0).r, texelFetch(index_map, ivec2(index.y, 1), 0).r
    );
}

ivec4 fetch_lattice(int index, int axis) {
    return texelFetch(lattice, ivec2(index, axis), 0);
}

#ifdef HEXAGONS
// Returns an index in the row of the hexagon that contains pixel, as Camera.point_to_cell does.
int find_row(ivec2 pixel) {
    ivec4 row = fetch_lattice(pixel.y, 1);
    int across = fetch_lattice(pixel.x + row.w, 0).x;
    bool is_corner = 2 * abs(across) + 3 * abs(row.x) > 4 * SUBCELL_COUNT;
    return pixel.y + (is_corner ? sign(row.x) * row_step : 0);
}

ivec2 find_entries(ivec2 pixel) {
    int y = find_row(pixel);
    ivec4 row = fetch_lattice(y, 1), column = fetch_lattice(pixel.x + row.w, 0);
    ivec2 entry = fetch_entries(ivec2(pixel.x + row.w, y));
    bool is_top_edge = fetch_lattice(find_row(pixel - ivec2(0, 1)), 1).w != row.w;
    // The left half of the top edge also separates two columns.
    return ivec2(
        is_top_edge && column.x < 0 ? entry.x & ~FLAG_MASK | column.y : entry.x,
        entry.y & ~FLAG_MASK | (is_top_edge ? row.y : row.z)
    );
}
#else
ivec2 find_entries(ivec2 pixel) {
#ifdef SHEARED
    pixel.x += fetch_lattice(pixel.y, 1).w;
#endif
    return fetch_entries(pixel);
}
#endif

void main() {
#ifdef LINEAR
    ivec2 texel = ivec2(gl_FragCoord.xy * texel_transform.xy + texel_transform.zw);
    colour = compute_cell_colour(texel, ivec2(0));
#else
    ivec2 entry = find_entries((ivec2(gl_FragCoord.xy) - map_origin) * ivec2(1, -1));
    int flags = entry.x | entry.y;
    colour = compute_cell_colour(max(entry >> TEXEL_SHIFT, 0), entry);
    vec3 line_colour = (flags & BOLD_LINE) != 0 ? bold_colour : grid_colour.rgb;
    colour.rgb = mix(colour.rgb, line_colour, (flags & GRID_LINE) != 0 ? grid_colour.a : 0.0);
    colour.rgb = mix(colour.rgb, outside_colour, (flags & DUPLICATE) != 0 ? 0.72 : 0.0);
    colour.rgb = (flags & SEAM) != 0 ? seam_colour : colour.rgb;
    colour.rgb = (flags & OUTSIDE) != 0 ? outside_colour : colour.rgb;
    // A negative entry means that the image does not cover this pixel.
    colour.a = flags < 0 ? 0.0 : colour.a;
#endif
}
