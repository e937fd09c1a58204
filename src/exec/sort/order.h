/* order.h: the order of rows, for the operators that sort. */
#pragma once
#include "expr/order.h"
#include "plan/plan.h"
