/* nested.h: the parts of cast.h for lists, structs and maps. */
#pragma once
#include "expr/cast/cast.h"

/* These three are for a source that is nested too. */
bool cast_nested_exists(sql_type from, sql_type to);
bool cast_nested_can_fail(sql_type from, sql_type to);
func_kernel cast_nested;

func_kernel cast_text_to_nested;
