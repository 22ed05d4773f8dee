/*
 * rules.h
 *		Which settings a tag may have.
 *
 * Every server checks a tag's settings here before the core uses them.  The
 * CHECK constraints of its tables only refuse a bad row sooner.
 */
#ifndef IDGEN_RULES_H
#define IDGEN_RULES_H

#include "core/segment.h"

/* How far a tag's step grows under load, unless the tag says otherwise. */
#define IDGEN_DEFAULT_MAX_STEP 1000000

typedef struct IdgenRulesProblem
{
	const char *message; /* lowercase, with no full stop */
	const char *hint;    /* whole sentences */
} IdgenRulesProblem;

/* The max_step of a tag that gives none. */
extern int32_t idgen_rules_default_max_step(int32_t step);

/* Returns the first thing that is wrong with the settings, or NULL.  The result is static. */
extern const IdgenRulesProblem *idgen_rules_check(const IdgenTagRules *rules);

#endif
