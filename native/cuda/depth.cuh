// The stages around the depth network, in the order that they run. Unless a kernel says otherwise,
// it has a thread for each pixel.

// What is uploaded. The points follow it, or the sparse image does.
struct sweep_header {
  np_projection projection;
  np_fill_settings fill;
  int32_t count, quarter_turns;
};

enum { ROW_THREADS = 64, LIMIT_THREADS = 256 };

ARGUMENTS frame {
  const sweep_header *header;
  const float *given;
  uint32_t *keys;  // the z-buffer: inverted bits, so that 0 is empty and the greatest is nearest
  float *sparse, *kept;
  int32_t *row_counts, *samples, *places;
  np_row_limits *limits;
  // The planes of the fill start at their first pixel, and have a margin of zeros on both sides.
  int32_t *widened, *above, *below;
  float *planar, *nearest;
  int32_t *rough, *flat;  // for each half-resolution pixel, and for each tile
  int32_t *column_keys;
  uint8_t *network_input;
  const uint8_t *network_output, *spread;
  np_fill_report *report;
  float *depth, *confidence;
  int64_t width, height, columns, rows, pitch, tiles, has_points;
  int64_t output_bytes, output_zero, output_scale, spread_bytes, spread_zero, spread_scale;
};

NP_INLINE np_sparse sparse_of(const frame &f) {
  const np_sparse s = {f.sparse, (int)f.width, (int)f.height, 0};
  return s;
}

// Any number of threads.
KERNEL project(const frame f) {
  const np_projection *c = &f.header->projection;
  const int turns = f.header->quarter_turns;
  for (int i = thread_number(); i < f.header->count; i += gridDim.x * blockDim.x) {
    const float *p = f.given + 3 * (int64_t)i;
    float depth;
    const int pixel = locate(c, c->lens, p[0], p[1], p[2], &depth);
    if (pixel < 0) continue;
    const int y = pixel / c->width, x = pixel % c->width;
    const int turned =
        turns > 0 ? (c->width - 1 - x) * c->height + y : x * c->height + c->height - 1 - y;
    atomicMax(f.keys + (turns ? turned : pixel), ~(uint32_t)bits_of(depth));
  }
}

// A block of ROW_THREADS for each row. It also leaves the z-buffer empty for the next sweep.
KERNEL count_returns(const frame f) {
  __shared__ int32_t total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  int count = 0;
  for (int x = threadIdx.x; x < f.width; x += ROW_THREADS) {
    const int64_t at = blockIdx.x * f.width + x;
    const uint32_t key = f.keys[at];
    f.sparse[at] = !f.has_points ? f.given[at] : key ? float_of((int32_t)~key) : 0;
    f.keys[at] = 0;
    count += bits_of(f.sparse[at]) > 0;
  }
  atomicAdd(&total, count);
  __syncthreads();
  if (threadIdx.x == 0) f.row_counts[blockIdx.x] = total;
}

// A block of ROW_THREADS for each row. Picks the returns that the CPU does: every n-th, in order.
KERNEL sample_returns(const frame f) {
  __shared__ int32_t in_span[ROW_THREADS], in_rows_above[ROW_THREADS], in_rows[ROW_THREADS];
  const int y = blockIdx.x, thread = threadIdx.x,
            span = ((int)f.width + ROW_THREADS - 1) / ROW_THREADS;
  const int first = thread * span, end = min_int(first + span, (int)f.width);
  const float *row = f.sparse + y * f.width;
  in_span[thread] = in_rows_above[thread] = in_rows[thread] = 0;
  for (int x = first; x < end; x++) in_span[thread] += bits_of(row[x]) > 0;
  for (int other = thread; other < f.height; other += ROW_THREADS) {
    in_rows[thread] += f.row_counts[other];
    in_rows_above[thread] += other < y ? f.row_counts[other] : 0;
  }
  __syncthreads();
  int rank = 0, total = 0;
  for (int i = 0; i < ROW_THREADS; i++) {
    rank += in_rows_above[i] + (i < thread ? in_span[i] : 0);
    total += in_rows[i];
  }
  const int step = total / SPACING_SAMPLES + 1;
  for (int x = first; x < end; x++) {
    if (bits_of(row[x]) <= 0) continue;
    if (rank % step == 0) f.samples[rank / step] = y * (int)f.width + x;
    rank++;
  }
  if (y == 0 && thread == 0) f.samples[SPACING_SAMPLES] = (total + step - 1) / step;
}

// Counts each thread's gap, and gives every thread the three quartiles.
NP_INLINE void find_quartiles(int gap, int fallback, int quartiles[3]) {
  __shared__ int32_t counts[NO_RETURN], found[3];
  if (threadIdx.x < NO_RETURN) counts[threadIdx.x] = 0;
  __syncthreads();
  if (gap) atomicAdd(counts + gap, 1);
  __syncthreads();
  if (threadIdx.x < 3) found[threadIdx.x] = quartile(counts, threadIdx.x + 1, fallback);
  __syncthreads();
  for (int i = 0; i < 3; i++) quartiles[i] = found[i];
}

// One block, with a thread for each sample.
KERNEL __launch_bounds__(SPACING_SAMPLES) measure_spacing(const frame f) {
  const np_sparse s = sparse_of(f);
  const bool has_sample = (int)threadIdx.x < f.samples[SPACING_SAMPLES];
  const int pixel = has_sample ? f.samples[threadIdx.x] : 0, y = pixel / s.width,
            x = pixel % s.width;
  int along[3], across[3], gaps_of_support = 1;
  find_quartiles(has_sample ? gap_along(s, x, y) : 0, 2, along);
  int reach = along[2] / 2 + 1;
  for (;; reach = reach * 3 / 4, gaps_of_support = SCATTERED_SUPPORT) {
    find_quartiles(has_sample ? gap_across(s, x, y, reach) : 0, 4, across);
    if (across[1] >= reach || along[2] < 2 * along[0]) break;
  }
  if (threadIdx.x) return;
  const int gap = across[1], most = f.header->fill.max_gap;
  const np_fill_report report = {
      0, 0, reach, min_int(gap, most), min_int(gaps_of_support * gap, most), s.height, 0};
  *f.report = report;
}

KERNEL drop_hidden(const frame f) {
  __shared__ int32_t kept, hidden, first_row, end_row;
  const np_sparse s = sparse_of(f);
  if (threadIdx.x == 0) kept = hidden = end_row = 0, first_row = s.height;
  __syncthreads();
  const int at = thread_number(), y = at / s.width, x = at % s.width;
  if (y < s.height) f.kept[at] = 0;
  if (y < s.height && bits_of(f.sparse[at]) > 0) {
    const window w = hiding_window(s, x, y, f.report->reach, f.report->ring_gap);
    if (is_hidden(s, w, f.header->fill.epipole, x, y)) {
      atomicAdd(&hidden, 1);
    } else {
      f.kept[at] = f.sparse[at];
      atomicAdd(&kept, 1), atomicMin(&first_row, y), atomicMax(&end_row, y + 1);
    }
  }
  __syncthreads();
  if (threadIdx.x || !(kept + hidden)) return;
  atomicAdd(&f.report->returns, kept), atomicAdd(&f.report->hidden, hidden);
  atomicMin(&f.report->first_row, first_row), atomicMax(&f.report->end_row, end_row);
}

// Each pixel within reach takes the closest return of its row, the left one in a tie.
KERNEL widen(const frame f) {
  const int y = thread_number() / (int)f.columns, x = thread_number() % (int)f.columns;
  if (y >= f.rows) return;
  int32_t bits = 0;
  for (int i = 1; y < f.height && !bits && i / 2 <= f.report->reach; i++) {
    const int other = i % 2 ? x + i / 2 : x - i / 2;
    if (other >= 0 && other < f.width) bits = bits_of(f.kept[y * f.width + other]);
  }
  f.widened[y * f.pitch + x] = bits & ~0xFF;
}

// Two threads for each column: one goes down, the other up. Rows come in fours, to overlap loads.
KERNEL carry(const frame f) {
  const int x = thread_number() % (int)f.columns, direction = thread_number() / (int)f.columns;
  if (direction > 1) return;
  const int64_t step = direction ? -f.pitch : f.pitch;
  int32_t *plane = direction ? f.below : f.above, packed = NO_RETURN;
  for (int64_t y = 0, at = direction * (f.rows - 1) * f.pitch + x; y < f.rows;
       y += 4, at += 4 * step) {
    int32_t own[4];
    NP_UNROLL
    for (int i = 0; i < 4; i++) own[i] = f.widened[at + i * step];
    NP_UNROLL
    for (int i = 0; i < 4; i++)
      plane[at + i * step] = packed = own[i] ? own[i] : one_row_on(packed);
  }
}

// One block, whose threads take turns at the rows.
KERNEL __launch_bounds__(LIMIT_THREADS) limit_rows(const frame f) {
  const np_fill_settings settings = f.header->fill;
  const np_fill_report report = *f.report;
  const int rows = (int)f.rows, least = max_int(report.ring_gap, 1);
  for (int y = threadIdx.x; y < rows && settings.version >= 2; y += LIMIT_THREADS) {
    uint8_t gaps[PATTERN_COLUMNS];
    NP_UNROLL
    for (int i = 0; i < PATTERN_COLUMNS; i++) {
      const int64_t at = y * f.pitch + pattern_column(i, (int)f.columns);
      const int down = y + 1 < rows ? distance_of(f.below[at + f.pitch]) : (int)NO_RETURN;
      gaps[i] = gap_between(distance_of(f.above[at]), down, least);
    }
    f.places[y] = median_gap(gaps, least);
  }
  __syncthreads();
  if (threadIdx.x == 0 && settings.version >= 2) place_rows(f.places, rows, least);
  __syncthreads();
  for (int y = threadIdx.x; y < rows; y += LIMIT_THREADS) {
    const np_row_limits limits =
        settings.version < 2 ? even_limits(report.support, settings.max_gap)
                             : pattern_limits(f.places, rows, y, report.support, settings.max_gap);
    f.limits[y] = limits;
    if (!report.returns) continue;
    atomicMax(&f.report->support, beyond_returns(limits, y, report.first_row, report.end_row));
  }
}

KERNEL fill(const frame f) {
  const int y = thread_number() / (int)f.columns, x = thread_number() % (int)f.columns;
  if (y >= f.rows) return;
  const int side = 2 * f.report->reach;
  const int64_t at = y * f.pitch + x;
  int32_t closer[5];
  NP_UNROLL
  for (int i = 0; i < 5; i++) {
    const int offset = (i - 2) * side;
    const bool is_inside = x + offset >= 0 && x + offset < f.columns;
    closer[i] = is_inside ? closer_of(f.above[at + offset], f.below[at + offset]) : (int)NO_RETURN;
  }
  const np_nearest_return nearest = nearest_of(closer, side);
  const bool is_valid = is_supported(f.above[at], f.below[at], nearest.cost, f.limits[y]);
  f.planar[at] = planar_of(span_of(f.above[at], f.below[at], nearest.depth));
  f.nearest[at] = is_valid ? nearest.depth : -nearest.depth;
}

NP_INLINE np_place place_of(const frame &f, int y, int x) {
  const int64_t at = y * f.pitch + x;
  const np_place place = {f.above + at, f.below + at, f.planar + at, 1, 2};
  return place;
}

NP_INLINE np_span span_at(const frame &f, int y, int x) {
  const int64_t at = y * f.pitch + x;
  return span_of(f.above[at], f.below[at], fabsf(f.nearest[at]));
}

// Where a half-resolution pixel's cell starts, in cells, and which of the cell's four it is.
NP_INLINE int64_t cell_of(const frame &f, int y, int x) { return y / 2 * (f.columns / 4) + x / 2; }
NP_INLINE int corner_of(int y, int x) { return y % 2 * 2 + x % 2; }

// A thread for every second pixel of every second row.
KERNEL features(const frame f) {
  const int y = thread_number() / (int)(f.columns / 2), x = thread_number() % (int)(f.columns / 2);
  if (2 * y >= f.rows) return;
  const int cell_rows = (int)f.rows / 4;
  const np_rows own =
      featured_rows(head_rows(*f.report, cell_rows), cell_rows, f.header->fill.version);
  const int row = 4 * within(y / 2, own.first, own.end - 1) + 2 * (y % 2);
  const np_place place = place_of(f, row, 2 * x);
  const np_span span = span_at(f, row, 2 * x);
  const np_pixel_features found = features_of(place, contrast(span.above, span.below),
                                              place.planar[row + 2 < f.rows ? 2 * f.pitch : 0]);
  int32_t *out = (int32_t *)f.network_input + 8 * cell_of(f, y, x) + 2 * corner_of(y, x);
  out[0] = found.words[0], out[1] = found.words[1];
  f.rough[y * (f.columns / 2) + x] = found.is_rough;
}

// A thread for each tile.
KERNEL find_flat_tiles(const frame f) {
  const int y = thread_number() / (int)f.tiles, x = thread_number() % (int)f.tiles;
  const int columns = (int)f.columns / 2, rows = (int)f.rows / 2, side = TILE_COLUMNS / 2;
  if (2 * y >= rows) return;
  int32_t any = f.header->fill.version < 2;
  for (int row = max_int(2 * y - 2, 0); row < min_int(2 * y + 4, rows); row++) {
    for (int i = max_int(side * x - 2, 0); i < min_int(side * (x + 1) + 2, columns); i++) {
      any |= f.rough[row * columns + i];
    }
  }
  f.flat[thread_number()] = !any;
}

NP_INLINE void decode(const frame &f, int y, int x, float weights[CANDIDATES + 1]) {
  y = min_int(y, (int)f.rows / 2 - 1), x = min_int(x, (int)f.columns / 2 - 1);
  const int8_t *codes =
      (const int8_t *)f.network_output + HEAD_CHANNELS * cell_of(f, y, x) + corner_of(y, x);
  int32_t shifted[OUTPUTS];
  NP_UNROLL
  for (int k = 0; k < OUTPUTS; k++) shifted[k] = shifted_up(codes[4 * k], 24);
  weights_of(shifted, sky_power(f.header->fill.version),
             f.below[max_int(2 * y - 1, 0) * f.pitch + 2 * x], weights);
}

NP_INLINE np_result blended(const frame &f, int y, int x) {
  const np_place place = place_of(f, y, x);
  const float nearest = f.nearest[y * f.pitch + x];
  if (f.flat[y / 4 * f.tiles + x / TILE_COLUMNS]) {
    return result_of(nearest > 0, *place.planar, flat_confidence());
  }
  // Half the sum of a weight and itself is that weight, so even pixels need no case of their own.
  float corners[4][CANDIDATES + 1], weights[CANDIDATES + 1];
  NP_UNROLL
  for (int i = 0; i < 4; i++) decode(f, (y + i / 2) / 2, (x + i % 2) / 2, corners[i]);
  NP_UNROLL
  for (int k = 0; k <= CANDIDATES; k++) {
    weights[k] =
        0.5f * (0.5f * (corners[0][k] + corners[1][k]) + 0.5f * (corners[2][k] + corners[3][k]));
  }
  const float *over = place.planar - (y >= VERTICAL ? VERTICAL * f.pitch : 0);
  const float *under = place.planar + (y + VERTICAL < f.rows ? VERTICAL * f.pitch : 0);
  const np_span span = span_at(f, y, x);
  float sum = 0;
  NP_UNROLL
  for (int k = 0; k < CANDIDATES; k++) {
    sum += weights[k] * candidate(k, place, span, fabsf(nearest), over, under);
  }
  return result_of(nearest > 0, sum, weights[CANDIDATES]);
}

KERNEL blend(const frame f) {
  const int at = thread_number(), y = at / (int)f.width, x = at % (int)f.width;
  if (y >= f.height) return;
  const np_result result = blended(f, y, x);
  f.depth[at] = result.depth, f.confidence[at] = result.confidence;
}

// DepthNet has these three in place of the three above.

// A thread for each column.
KERNEL nearest_in_columns(const frame f) {
  const int64_t x = thread_number(), end = f.height * f.width;
  if (x >= f.width) return;
  int32_t last = KEY_ROWS << CODE_BITS;
  for (int64_t at = x; at < end; at += f.width)
    f.column_keys[at] = column_key(depth_code(f.kept[at]), &last);
  last = KEY_ROWS << CODE_BITS;
  for (int64_t at = end - f.width + x; at >= 0; at -= f.width) {
    f.column_keys[at] = min_int(f.column_keys[at], column_key(depth_code(f.kept[at]), &last));
  }
}

KERNEL nearest_in_rows(const frame f) {
  const int at = thread_number(), x = at % (int)f.width;
  if (at >= f.height * f.width) return;
  int32_t best = NO_KEY;
  for (int dx = max_int(-KEY_COLUMNS, -x); dx <= min_int(KEY_COLUMNS, (int)f.width - 1 - x); dx++) {
    best = min_int(best, f.column_keys[at + dx] + (dx * dx << CODE_BITS));
  }
  int16_t *codes = (int16_t *)f.network_input + 4 * (int64_t)at;
  codes[0] = (int16_t)(best & ((1 << CODE_BITS) - 1)), codes[1] = (int16_t)depth_code(f.kept[at]);
}

NP_INLINE float metres(const uint8_t *tensor, int64_t pixel, int64_t bytes, int64_t zero,
                       int64_t scale_bits) {
  return (float)(element(tensor, 4 * pixel, bytes) - (int32_t)zero) * float_of((int32_t)scale_bits);
}

// As depth/completion/depthnet/network.py.
KERNEL add_residual(const frame f) {
  const int64_t at = thread_number();
  if (at >= f.height * f.width) return;
  const float given = (float)element(f.network_input, 4 * at, 2) / 128.0f;
  const float residual =
      metres(f.network_output, at, f.output_bytes, f.output_zero, f.output_scale);
  const float depth = at_least(given + residual, given / 16.0f);
  const float ratio =
      metres(f.spread, at, f.spread_bytes, f.spread_zero, f.spread_scale) / (0.1f * depth);
  const bool is_valid = given > 0 && f.nearest[at / f.width * f.pitch + at % f.width] > 0;
  f.depth[at] = is_valid ? depth : NAN;
  f.confidence[at] = is_valid ? 1.0f / (1.002f + ratio * ratio) : 0;
}
