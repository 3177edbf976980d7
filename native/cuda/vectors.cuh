// The names of depth/vectors.h for a single pixel, which is what a thread has.
typedef float floats;
typedef int32_t ints;

NP_INLINE ints ints_at(const void *from) { return *(const ints *)from; }
NP_INLINE floats floats_at(const float *from) { return *from; }
NP_INLINE ints all_ints(int32_t value) { return value; }
NP_INLINE floats all_floats(float value) { return value; }
NP_INLINE ints as_ints(floats value) { return bits_of(value); }
NP_INLINE floats as_floats(ints bits) { return float_of(bits); }
NP_INLINE floats to_floats(ints value) { return (float)value; }
NP_INLINE ints shifted_up(ints value, int bits) { return (ints)((uint32_t)value << bits); }
NP_INLINE floats pick(ints is, floats yes, floats no) { return is ? yes : no; }
NP_INLINE floats larger(floats a, floats b) { return at_least(a, b); }
NP_INLINE floats magnitude(floats value) { return fabsf(value); }
NP_INLINE ints most(ints a, ints b) { return max_int(a, b); }
NP_INLINE ints least(ints a, ints b) { return min_int(a, b); }
NP_INLINE ints squared_byte(ints a) { return a * a; }
NP_INLINE ints pick_ints(ints is, ints yes, ints no) { return is ? yes : no; }
NP_INLINE ints negated_if(ints is, ints value) { return is ? -value : value; }
NP_INLINE ints zero_unless(ints is, ints value) { return is ? value : 0; }
