// The encodings whose words depend on those before them.
#include <string.h>

#include "events.h"
#include "isa.h"

typedef uint16_t __attribute__((aligned(1), may_alias)) word16;
typedef uint32_t __attribute__((aligned(1), may_alias)) word32;

// A counter of `bits` bits that has wrapped, unless it has only stepped back a little.
NP_INLINE int64_t unwrapped(int64_t last, int64_t value, int bits, int64_t slack) {
  const int64_t range = (int64_t)1 << bits;
  return last + ((value - last + slack) & (range - 1)) - slack;
}

// Always writes, so that no branch is mispredicted; only a kept event moves the cursor.
NP_INLINE np_event *put(np_event *out, int keep, int64_t t, uint32_t x, uint32_t y, uint32_t on) {
  const uint64_t rest = (x & 0xFFFF) | (y & 0xFFFF) << 16 | (uint64_t)on << 32;
  out->t = t;
  memcpy(&out->x, &rest, sizeof rest);
  return out + keep;
}

// One event for each bit of the mask, along x or along y.
NP_INLINE np_event *put_vector(np_decoder *d, np_event *out, int64_t t, uint32_t mask, int length,
                               const int along_x) {
  for (; mask; mask &= mask - 1) {
    const int64_t at = d->base + __builtin_ctz(mask);
    const int64_t x = along_x ? at : d->line, y = along_x ? d->line : at;
    const int inside = (x < d->width) & (y < d->height);
    d->outside += !inside;
    out = put(out, inside, t, (uint32_t)x, (uint32_t)y, (uint32_t)d->on);
  }
  d->base += length;
  return out;
}

NP_INLINE np_event *put_single(np_decoder *d, np_event *out, int64_t t, uint32_t x, uint32_t y,
                               uint32_t on) {
  const int inside = (x < d->width) & (y < d->height);
  d->outside += !inside;
  return put(out, inside, t, x, y, on);
}

NP_INLINE np_event *evt2(np_decoder *d, const word32 *words, int64_t count, np_event *out) {
  for (int64_t i = 0; i < count; i++) {
    const uint32_t word = words[i], code = word >> 28;
    if (code <= 1) {
      const int64_t t = d->high * 64 + (word >> 22 & 63);
      if (d->known) out = put_single(d, out, t, word >> 11 & 0x7FF, word & 0x7FF, code);
    } else if (code == 8) {
      const int64_t high = word & 0xFFFFFFF;
      d->high = d->known ? unwrapped(d->high, high, 28, 1 << 27) : high;
      d->known = 2;
    } else {
      d->triggers += code == 10;
      d->unknown += code != 10 && code < 14;
    }
  }
  return out;
}

enum { EVT3_Y, EVT3_X = 2, EVT3_BASE, EVT3_VECTOR_12, EVT3_VECTOR_8, EVT3_LOW, EVT3_HIGH = 8 };

// One number holds the fields of an event: x, y and polarity as in `np_event`, then the low time.
enum { Y_BIT = 16, LOW_BIT = 40 };
#define ON_UNIT ((uint64_t)1 << 32)
#define LOW_UNIT ((uint64_t)1 << LOW_BIT)

typedef struct {
  uint64_t kept, factor, added, is_event;
} word_effect;

// By a word's top five bits: what it leaves of the fields, and where its other bits go.
static const word_effect EFFECTS[32] = {
    [2 * EVT3_Y] = {~(uint64_t)0xFFFF0000, 1 << Y_BIT, 0, 0},
    [2 * EVT3_Y + 1] = {~(uint64_t)0xFFFF0000, 1 << Y_BIT, 0, 0},
    [2 * EVT3_X] = {~(0xFFFF | ON_UNIT), 1, 0, 1},
    [2 * EVT3_X + 1] = {~(0xFFFF | ON_UNIT), 1, ON_UNIT, 1},
    [2 * EVT3_LOW] = {LOW_UNIT - 1, LOW_UNIT, 0, 0},
    [2 * EVT3_LOW + 1] = {LOW_UNIT - 1, LOW_UNIT, LOW_UNIT << 11, 0},
};

// Rows, low times and single events come in no order that a branch predictor could learn. So each
// word replaces its own field, and an event is always written but not always kept.
// Returns how many words it took: it stops at the first of any other kind.
static __attribute__((noinline)) int64_t evt3_singles(np_decoder *d, const word16 *words,
                                                      int64_t count, np_event **cursor) {
  uint64_t fields = (uint64_t)d->line << Y_BIT | (uint64_t)d->low << LOW_BIT, outside = 0;
  // Added to x and y, this carries into a top bit where one is off the sensor.
  const uint32_t slack = (uint32_t)(0x8000 - d->width) | (uint32_t)(0x8000 - d->height) << Y_BIT;
  const int64_t start = d->high * 4096;
  np_event *out = *cursor;
  int64_t i = 0;
  for (; i < count; i++) {
    const uint32_t word = words[i];
    const word_effect *effect = EFFECTS + (word >> 11);
    if (!effect->factor) break;
    fields = (fields & effect->kept) | ((word & 0x7FF) * effect->factor + effect->added);
    if (__builtin_expect(((uint32_t)fields + slack) & 0x80008000, 0)) {
      outside += effect->is_event;
      continue;
    }
    const uint64_t place = fields & (LOW_UNIT - 1);
    out->t = start + (int64_t)(fields >> LOW_BIT);
    memcpy(&out->x, &place, sizeof place);
    out += effect->is_event;
  }
  d->line = fields >> Y_BIT & 0xFFFF, d->low = fields >> LOW_BIT, d->outside += outside;
  *cursor = out;
  return i;
}

// A camera sends every high time. So after a leap, one that follows on from before the leap shows
// that the words in between were damaged, not that time has wrapped.
NP_INLINE void set_high(np_decoder *d, int64_t value) {
  const int64_t resumed = unwrapped(d->trusted_high, value, 12, 0);
  const int64_t high = unwrapped(d->high, value, 12, 10);
  if (resumed - d->trusted_high <= 1) {
    d->unknown += high != resumed;
    d->high = d->trusted_high = resumed;
  } else {
    if (high - d->high <= 1) d->trusted_high = high;
    d->high = high;
  }
}

NP_INLINE np_event *evt3(np_decoder *d, const word16 *words, int64_t count, np_event *out) {
  enum { TRIGGER = 10, UNKNOWN = 1 << 1 | 1 << 11 | 1 << 12 | 1 << 13 };
  int64_t i = 0;
  for (; d->known < 2 && i < count; i++) {
    const int64_t code = words[i] >> 12, value = words[i] & 0xFFF;
    if (code == EVT3_HIGH) d->high = d->trusted_high = value, d->known = 1;
    if (code == EVT3_LOW && d->known) d->low = value, d->known = 2;
    if (code == EVT3_Y) d->line = value & 0x7FF;
  }
  for (; (i += evt3_singles(d, words + i, count - i, &out)) < count; i++) {
    const uint32_t code = words[i] >> 12, value = words[i] & 0xFFF;
    if (code == EVT3_BASE) {
      d->base = value & 0x7FF, d->on = value >> 11;
    } else if (code == EVT3_VECTOR_12 || code == EVT3_VECTOR_8) {
      const int length = code == EVT3_VECTOR_12 ? 12 : 8;
      out = put_vector(d, out, d->high * 4096 + d->low, value & ((1 << length) - 1), length, 1);
    } else if (code == EVT3_HIGH) {
      set_high(d, value);
    } else {
      d->triggers += code == TRIGGER;
      d->unknown += UNKNOWN >> code & 1;
    }
  }
  return out;
}

NP_INLINE np_event *libcaer_cmp(np_decoder *d, const word16 *words, int64_t count, np_event *out) {
  enum { HIGH, LOW, X, Y, BASE, VECTOR_8 };
  d->high = d->low = 0;  // Each packet has a time base of its own.
  for (int64_t i = 0; i < count; i++) {
    const uint32_t value = words[i] & 0xFFF, address = value & 0x7FF;
    const int64_t t = d->high * 4096 + d->low;
    switch (words[i] >> 12) {
      case HIGH:
        d->high = value;
        break;
      case LOW:
        d->low = value;
        break;
      case X:
        d->line = address;
        break;
      case Y:
        out = put_single(d, out, t, (uint32_t)d->line, address, value >> 11);
        break;
      case BASE:
        d->base = address, d->on = value >> 11;
        break;
      case VECTOR_8:
        out = put_vector(d, out, t, value & 0xFF, 8, 0);
        break;
      default:
        d->unknown++;
    }
  }
  return out;
}

int64_t np_decode_room(const np_decoder *decoder, const uint8_t *bytes, int64_t size) {
  if (decoder->encoding == NP_EVT2) return size / 4 + 1;
  const word16 *words = (const word16 *)bytes;
  int64_t vectors = 0;
  for (int64_t start = 0; start < size / 2; start += UINT16_MAX) {
    const int64_t end = size / 2 < start + UINT16_MAX ? size / 2 : start + UINT16_MAX;
    uint16_t found = 0;  // Narrow, so that many fit a vector.
    for (int64_t i = start; i < end; i++) found += words[i] >> 13 == 2;
    vectors += found;
  }
  return size / 2 + 11 * vectors + 1;
}

int64_t np_decode(np_decoder *decoder, const uint8_t *bytes, int64_t size, np_event *events) {
  np_decoder d = *decoder;  // The events cannot alias a copy.
  const np_event *end;
  if (d.encoding == NP_EVT2) {
    end = evt2(&d, (const word32 *)bytes, size / 4, events);
  } else if (d.encoding == NP_EVT3) {
    end = evt3(&d, (const word16 *)bytes, size / 2, events);
  } else {
    end = libcaer_cmp(&d, (const word16 *)bytes, size / 2, events);
  }
  *decoder = d;
  return end - events;
}
