/*
 * TAP output for unit tests. Each test is a program of one source file:
 *
 *	TAP_OK(id > last, "IDs rise, seed %d", seed);
 *	TAP_INT(node, 378, "the node is decoded");
 *	TAP_STR(text, "0000000000001", "one is padded");
 *	return tap_done();
 *
 * Each check returns whether it passed. Only one thread may make checks.
 */
#ifndef IDGEN_TAP_H
#define IDGEN_TAP_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define TAP_OK(passed, ...) tap_ok(__FILE__, __LINE__, (passed), __VA_ARGS__)
#define TAP_INT(got, expected, ...) tap_int(__FILE__, __LINE__, (got), (expected), __VA_ARGS__)
#define TAP_STR(got, expected, ...) tap_str(__FILE__, __LINE__, (got), (expected), __VA_ARGS__)

#define TAP_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

static int tap_count;
static int tap_failures;

/* Prints a line that is shown even when the test passes. */
TAP_PRINTF(1)
static inline void
tap_diag(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("# ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
}

__attribute__((format(printf, 4, 0))) static inline void
tap_report(const char *file, int line, bool passed, const char *format, va_list args)
{
	char name[512];

	vsnprintf(name, sizeof(name), format, args);
	printf("%sok %d - %s\n", passed ? "" : "not ", ++tap_count, name);
	fflush(stdout);
	if (!passed)
	{
		tap_failures++;
		tap_diag("failed at %s:%d: %s", file, line, name);
	}
}

TAP_PRINTF(4)
static inline bool
tap_ok(const char *file, int line, bool passed, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	tap_report(file, line, passed, format, args);
	va_end(args);
	return passed;
}

TAP_PRINTF(5)
static inline bool
tap_int(const char *file, int line, int64_t got, int64_t expected, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	tap_report(file, line, got == expected, format, args);
	va_end(args);
	if (got != expected)
		tap_diag("  got %" PRId64 ", expected %" PRId64, got, expected);
	return got == expected;
}

TAP_PRINTF(5)
static inline bool
tap_str(const char *file, int line, const char *got, const char *expected, const char *format, ...)
{
	bool passed = got != NULL && strcmp(got, expected) == 0;
	va_list args;

	va_start(args, format);
	tap_report(file, line, passed, format, args);
	va_end(args);
	if (!passed)
		tap_diag("  got \"%s\", expected \"%s\"", got != NULL ? got : "(null)", expected);
	return passed;
}

/* Prints the plan, and returns the program's exit status. */
static inline int
tap_done(void)
{
	printf("1..%d\n", tap_count);
	return tap_failures > 0 || tap_count == 0;
}

#endif
