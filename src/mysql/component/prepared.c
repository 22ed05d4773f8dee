/*
 * prepared.c
 *		Tells a call that MySQL makes before it has bound a statement's parameters.
 *
 * MySQL prepares a statement with a loadable function anew for each execution.  To
 * set up the outer call of f(g(?)) it runs the inner one, with the parameter still
 * empty, and it runs it again once that is bound.  An error in the first run would
 * end the statement.  Nothing but the stack shows which run it is.
 */
#include <stdint.h>
#include <unwind.h>

#include "mysql/component/abi.h"
#include "mysql/server.h"

/* Sets the context to 1 at the set-up of a function, and to 2 at a preparation above that. */
static _Unwind_Reason_Code
visit_frame(struct _Unwind_Context *frame, void *context)
{
	uintptr_t function = _Unwind_GetRegionStart(frame);
	int *found = context;

	if (function == (uintptr_t) idgen_private.set_up_function)
		*found = 1;
	else if (function == (uintptr_t) idgen_private.prepare_statement && *found == 1)
		*found = 2;
	return *found == 2 ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool
idgen_server_is_unbound(void)
{
	int found = 0;

	if (idgen_server_problem() == NULL)
		_Unwind_Backtrace(visit_frame, &found);
	return found == 2;
}
