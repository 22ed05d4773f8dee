/*
 * rules.c
 *		Which settings a tag may have.
 */
#include "core/rules.h"

static const IdgenRulesProblem bad_start = {"start must not be negative",
											"IDs count up from start."};
static const IdgenRulesProblem bad_increment = {"increment must be greater than zero",
												"Use 1, or the number of servers that interleave."};
static const IdgenRulesProblem bad_step = {"step must be greater than zero",
										   "It is the number of IDs in a batch."};
static const IdgenRulesProblem bad_max_step = {"max_step must not be less than step",
											   "Give both. Equal values fix the size of a batch."};
static const IdgenRulesProblem bad_prefetch = {
	"prefetch must be between 0 and 1",
	"It is the fraction of a batch after which the next is fetched, such as 0.2. "
	"1 turns that off."};
static const IdgenRulesProblem bad_max_value = {"max_value must not be less than start",
												"Raise max_value, or lower start."};

int32_t
idgen_rules_default_max_step(int32_t step)
{
	return step > IDGEN_DEFAULT_MAX_STEP ? step : IDGEN_DEFAULT_MAX_STEP;
}

const IdgenRulesProblem *
idgen_rules_check(const IdgenTagRules *rules)
{
	if (rules->start < 0)
		return &bad_start;
	if (rules->increment <= 0)
		return &bad_increment;
	if (rules->step <= 0)
		return &bad_step;
	if (rules->max_step < rules->step)
		return &bad_max_step;
	if (!(rules->prefetch >= 0 && rules->prefetch <= 1)) /* NaN fails too */
		return &bad_prefetch;
	if (rules->max_value < rules->start)
		return &bad_max_value;
	return NULL;
}
