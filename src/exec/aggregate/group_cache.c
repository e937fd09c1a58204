#include "exec/aggregate/group_cache.h"

#include "base/cpu.h"

enum {
    /* An array over ranges alone is cleared once; one over codes, with every new dictionary. So it
     * is larger than the second size only for dictionaries that have lasted, as a join's do. */
    RANGE_SIZE_MAX = 1 << 22,
    CODED_SIZE_MAX = 1 << 15,
    SLOTS_PER_INPUT_ROW_MAX = 8,
    LASTING_ROWS_MIN = 1 << 18,
};

/* Digit 0 is NULL. The columns of one side of a join have the same codes, so a key may only echo an
 * earlier one. The codes then count once, NULL or not, and each of those keys adds whether it is.
 */
typedef struct cache_digit {
    bool is_range, is_echo, is_echoed;
    uint32_t echoed_key;
    int64_t min;
    uint32_t size;
    uint64_t dictionary_id;
} cache_digit;

/* With the digit for NULL. Anything too large is RANGE_SIZE_MAX + 1. */
static size_t key_range_size(const plan_node *plan, uint32_t key, int64_t *min) {
    storage_kind storage = type_storage(plan->aggregate.keys.items[key]->type);
    key_range range = {0};
    if (storage == STORAGE_BOOL) {
        range = (key_range){true, 0, 1};
    } else if (storage <= STORAGE_I64 && plan->aggregate.key_ranges.count) {
        range = plan->aggregate.key_ranges.items[key];
    }
    *min = range.min;
    if (!range.is_known || range.max < range.min) return RANGE_SIZE_MAX + 1;
    return MIN((uint64_t)range.max - (uint64_t)range.min, RANGE_SIZE_MAX - 1) + 2;
}

uint64_t group_cache_null_keys(const vector *keys, uint32_t key_count) {
    uint64_t found = 0;
    for (uint32_t key = 0; key < MIN(key_count, 64); key++)
        found |= (uint64_t)(keys[key].shape == VECTOR_CONSTANT && !vector_is_valid(&keys[key], 0))
                 << key;
    return found;
}

static bool is_null_key(const group_cache *self, uint32_t key) {
    return key < 64 && self->null_keys >> key & 1;
}

/* Gives a range to each key that fits, and returns whether all did. */
static bool choose_ranges(group_cache *self, const plan_node *plan, size_t size_max) {
    bool is_complete = true;
    self->range_size = 1;
    for (uint32_t key = 0; key < self->key_count; key++) {
        cache_digit *digit = &self->digits[key];
        digit->size = is_null_key(self, key) ? 1 : (uint32_t)key_range_size(plan, key, &digit->min);
        digit->is_range = digit->size == 1 || self->range_size * digit->size <= size_max;
        if (digit->is_range) self->range_size *= digit->size;
        is_complete &= digit->is_range;
    }
    return is_complete;
}

volley_status group_cache_init(group_cache *self, const plan_node *plan, uint64_t null_keys,
                               size_t bytes_max, arena *owner, volley_error *err) {
    *self = (group_cache){
        .digits = NEW_ARRAY(owner, cache_digit, plan->aggregate.keys.count),
        .key_count = plan->aggregate.keys.count,
        .null_keys = null_keys,
        .groups = NEED(arena_new_buffer(owner, owner->budget)),
    };
    double affordable =
        CODED_SIZE_MAX + SLOTS_PER_INPUT_ROW_MAX * plan->inputs.items[0]->estimated_rows;
    size_t size_max = MIN(bytes_max / sizeof(uint32_t), RANGE_SIZE_MAX);
    self->size_max = size_max;
    if (!choose_ranges(self, plan, (size_t)MIN(affordable, (double)size_max)))
        choose_ranges(self, plan, CODED_SIZE_MAX / 8);
    return VOLLEY_OK;
}

size_t group_cache_domain(const group_cache *self) {
    for (uint32_t key = 0; key < self->key_count; key++)
        if (!self->digits[key].is_range) return 0;
    return self->range_size;
}

static bool have_same_codes(const group_cache *self, const vector *keys, uint32_t a, uint32_t b) {
    return a != b && !self->digits[b].is_range && keys[b].shape == VECTOR_DICTIONARY &&
           keys[a].codes == keys[b].codes;
}

static cache_digit coded_digit(const group_cache *self, const vector *keys, uint32_t key) {
    cache_digit digit = {.size = keys[key].dictionary_size + 1,
                         .dictionary_id = keys[key].dictionary_id};
    for (uint32_t other = 0; other < self->key_count; other++) {
        if (!have_same_codes(self, keys, key, other)) continue;
        digit.is_echo = other < key;
        digit.is_echoed = other > key;
        digit.echoed_key = MIN(other, key);
        break;
    }
    if (digit.is_echo) digit.size = 1;
    return digit;
}

/* Adopts the dictionaries of these keys, and returns the size of the array for them, or 0. */
static size_t adopt_dictionaries(group_cache *self, const vector *keys, size_t count) {
    size_t size = self->range_size;
    for (uint32_t key = 0; key < self->key_count; key++) {
        cache_digit *digit = &self->digits[key];
        if (digit->is_range) continue;
        if (keys[key].shape != VECTOR_DICTIONARY) return 0;
        cache_digit fresh = coded_digit(self, keys, key);
        size *= (size_t)fresh.size << (fresh.is_echo || fresh.is_echoed);
        if (size > MAX(self->size_max, CODED_SIZE_MAX)) return 0;
        if (digit->dictionary_id != fresh.dictionary_id || digit->is_echo != fresh.is_echo ||
            digit->is_echoed != fresh.is_echoed || digit->echoed_key != fresh.echoed_key) {
            group_cache_forget(self);
            self->lasting_rows = 0;
        }
        *digit = fresh;
    }
    self->lasting_rows += count;
    bool has_lasted = self->lasting_rows > MAX(size / 8, LASTING_ROWS_MIN);
    return size == self->range_size || size <= CODED_SIZE_MAX || has_lasted ? size : 0;
}

KERNEL(void, append_validity, (uint32_t *restrict indexes, const uint64_t *validity, size_t count),
       (indexes, validity, count)) {
    for (size_t i = 0; i < count; i++) indexes[i] = 2 * indexes[i] + validity_get(validity, i);
}

KERNEL(void, append_codes,
       (uint32_t *restrict indexes, const uint32_t *codes, const uint64_t *validity, uint32_t size,
        size_t count),
       (indexes, codes, validity, size, count)) {
    if (!validity) {
        for (size_t i = 0; i < count; i++) indexes[i] = indexes[i] * size + codes[i] + 1;
    } else {
        for (size_t i = 0; i < count; i++)
            indexes[i] = indexes[i] * size + (bitmap_get(validity, i) ? codes[i] + 1 : 0);
    }
}

/* Returns whether every number that is not NULL is in the range. */
KERNEL(bool, code_numbers,
       (uint32_t *restrict codes, const int64_t *numbers, const uint64_t *validity,
        const cache_digit *digit, size_t count),
       (codes, numbers, validity, digit, count)) {
    uint64_t min = (uint64_t)digit->min, last = digit->size - 2, outside = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = (uint64_t)numbers[i] - min;
        codes[i] = (uint32_t)offset;
        outside |= (offset | (last - offset)) >> 63 & validity_get(validity, i);
    }
    return !outside;
}

volley_status group_cache_index(group_cache *self, const vector *keys, size_t count, arena *scratch,
                                const uint32_t **out, volley_error *err) {
    *out = NULL;
    size_t size = adopt_dictionaries(self, keys, count);
    if (!size) return VOLLEY_OK;
    uint32_t *indexes = NEW_ARRAY(scratch, uint32_t, count),
             *range_codes = ALLOC(scratch, uint32_t, count);
    for (uint32_t key = 0; key < self->key_count; key++) {
        if (is_null_key(self, key)) continue;
        vector column = keys[key];
        const cache_digit *digit = &self->digits[key];
        if (digit->is_range) {
            const int64_t *numbers;
            TRY(vector_flatten(&column, count, scratch, &column, err));
            TRY(vector_to_int64(&column, count, scratch, &numbers, err));
            if (!DISPATCH(code_numbers)(range_codes, numbers, column.validity, digit, count))
                return VOLLEY_OK;
        }
        bool shares_codes = digit->is_echo || digit->is_echoed;
        if (!digit->is_echo) DISPATCH(append_codes)
        (indexes, digit->is_range ? range_codes : column.codes,
         shares_codes ? NULL : column.validity, digit->size, count);
        if (shares_codes) DISPATCH(append_validity)(indexes, column.validity, count);
    }
    if (!self->size)
        memset(NEED(buffer_reserve(self->groups, size * sizeof(uint32_t), 0)), 0xff,
               size * sizeof(uint32_t));
    self->size = size;
    *out = indexes;
    return VOLLEY_OK;
}

KERNEL(bool, are_all_known, (const uint32_t *groups, size_t count), (groups, count)) {
    uint32_t greatest = 0;
    for (size_t i = 0; i < count; i++) greatest = MAX(greatest, groups[i]);
    return greatest != GROUP_UNKNOWN;
}

bool group_cache_find(const group_cache *self, const uint32_t *indexes, size_t count,
                      uint32_t *groups) {
    values_gather(groups, self->groups->data, sizeof *groups, indexes, count);
    return DISPATCH(are_all_known)(groups, count);
}

size_t group_cache_claim(group_cache *self, const uint32_t *indexes, const uint32_t *groups,
                         size_t count, uint32_t *rows) {
    uint32_t *entries = self->groups->data;
    size_t unknown_count = 0, claimed_count = 0;
    for (size_t i = 0; i < count; i++) {
        rows[unknown_count] = (uint32_t)i;
        unknown_count += groups[i] == GROUP_UNKNOWN;
    }
    for (size_t i = 0; i < unknown_count; i++) {
        uint32_t *entry = &entries[indexes[rows[i]]];
        rows[claimed_count] = rows[i];
        claimed_count += *entry == GROUP_UNKNOWN;
        *entry = 0;
    }
    return claimed_count;
}
