#include "expr/aggregates/fractions.h"

#include "expr/cast/cast.h"
#include "vector/nested_build.h"

static volley_status check_fraction(arena *owner, const aggregate_call *call, value *fraction,
                                    volley_error *err) {
    if (fraction->is_null ||
        !(type_is_numeric(fraction->type) || fraction->type.id == TYPE_VARCHAR))
        return error_set(err, VOLLEY_INVALID, "the fraction of %s() must be a number, not %s",
                         call->name, fraction->is_null ? "NULL" : type_name(fraction->type).text);
    value given = *fraction;
    TRY(cast_value(&given, type_of(TYPE_DOUBLE), owner, fraction, err));
    if (fraction->as.f64 == 0) fraction->as.f64 = 0; /* The sign is the direction. */
    if (fraction->as.f64 >= -1 && fraction->as.f64 <= 1) return VOLLEY_OK;
    error_format(err, VOLLEY_INVALID, "the fraction of %s() must be from -1 to 1, not %g",
                 call->name, fraction->as.f64);
    return error_hint(err, "Write 0.95 for the 95th percentile.");
}

volley_status fractions_bind(arena *owner, aggregate_call *call, volley_error *err) {
    call->type = call->args.items[0]->type;
    if (!call->constants.count)
        LIST_PUSH(owner, &call->constants, (value){type_of(TYPE_DOUBLE), .as.f64 = 0.5});
    value given = call->constants.items[0];
    if (given.type.id == TYPE_LIST && !given.is_null) {
        nested_items items = nested_open(&given.as.string);
        call->constants.count = 0;
        for (size_t i = 0; i < items.count; i++)
            LIST_PUSH(owner, &call->constants, nested_value(&items, i, type_element(given.type)));
        TRY(type_list(owner, call->type, &call->type, err));
    }
    LIST_EACH (fraction, call->constants) TRY(check_fraction(owner, call, fraction, err));
    return VOLLEY_OK;
}

volley_status fractions_give(void *out, const aggregate_call *call, const void *state,
                             fractions_result *result, aggregate_memory memory, volley_error *err) {
    value *found = ALLOC(memory.scratch, value, call->constants.count);
    TRY(result(found, call, state, memory.scratch, err));
    if (call->type.id != TYPE_LIST || type_equal(call->type, call->args.items[0]->type)) {
        memcpy(out, &found->as, storage_width(type_storage(call->type)));
        return VOLLEY_OK;
    }
    list_builder list = list_builder_init(type_element(call->type), memory.scratch);
    for (uint32_t i = 0; i < call->constants.count; i++)
        TRY(list_builder_add(&list, &found[i].as, err));
    return list_builder_finish(&list, memory.heap, out, err);
}
