/*
 * A series' format gives each number a text of its own, and its periods divide a tag's IDs.
 */
#include "series_properties.h"
#include "tap.h"

#define ROUNDS 20000

static const IdgenDate march = {2027, 3, 1};

static const IdgenSeriesFormat *
parsed(const char *text)
{
	static IdgenSeriesFormat format;

	if (idgen_format_parse(text, strlen(text), &format) != NULL)
		TAP_OK(false, "%s is accepted", text);
	return &format;
}

static void
check_text(const char *format, int64_t n, const char *expected)
{
	char text[IDGEN_NUMBER_MAX_BYTES + 1] = "";

	idgen_format_write(parsed(format), &(IdgenNumber){march, "acme", 4, n}, text);
	TAP_STR(text, expected, "%s gives %s", format, expected);
}

static void
check_refusal(const char *text, const char *cause)
{
	IdgenSeriesFormat format;
	const IdgenFormatProblem *problem = idgen_format_parse(text, strlen(text), &format);

	TAP_OK(problem != NULL && strstr(problem->message, cause) != NULL, "\"%s\" is refused: %s",
		   text, cause);
}

static void
check_formats(void)
{
	check_text("ORD-{YYYY}{MM}{DD}-{n:6}", 1, "ORD-20270301-000001");
	check_text("{n:2}", 1234, "1234");
	check_text("{n}", 0, "0");
	check_text("{n:19}", INT64_MAX, "9223372036854775807");
	check_text("{scope}/{YY}/{n:03}", 10, "acme/27/010");
	check_text("{FY}-{FY+1:2}/{FY:2}-{FY+1}/{n}", 1, "2027-28/27-2028/1");
	check_text("{{{n}}}{{n}}%s", 7, "{7}{n}%s");

	check_refusal("", "exactly once");
	check_refusal("{n}{n:2}", "exactly once");
	check_refusal("{DD}-{n}", "every month");
	check_refusal("{YYYY}{DD}-{n}", "every month");
	check_refusal("{MM}{DD}-{n}", "every year");
	check_refusal("{scope}{n}", "would repeat");
	check_refusal("{n}0{YYYY}{scope}", "would repeat");
	check_refusal("{scope}-{n}-{scope}", "more than once");
	check_refusal("{FY}{YY}{n}", "different days");
	check_refusal("{yyyy}{n}", "unknown field");
	check_refusal("{n}{}", "unknown field");
	check_refusal("{n", "unmatched");
	check_refusal("{n}}", "unmatched");
	check_refusal("{n:}", "width");
	check_refusal("{n:0}", "width");
	check_refusal("{n:20}", "width");
	check_refusal("{n:99999999999999999999}", "width");

	TAP_INT(parsed("{scope}{n:3}")->max_number, 999, "next to a scope, n cannot outgrow its width");
	TAP_INT(parsed("{YY}{n}")->max_year - parsed("{YY}{n}")->min_year, 99,
			"two digits show one century");
}

/* Joins so many of the first `kinds` parts. */
static size_t
random_format(char text[80], int count, int kinds, uint64_t *state)
{
	static const char *const parts[] = {
		"{n}",  "{n:2}", "{scope}", "-",      "1",      "{YY}",     "{YYYY}", "{FY}",
		"{MM}", "{DD}",  "{scope}", "{FY+1}", "{FY:2}", "{FY+1:2}", "{{",     "}"};
	size_t length = 0;

	while (count-- > 0)
		length += (size_t) snprintf(text + length, 80 - length, "%s",
									parts[next_random(state) % (uint64_t) kinds]);
	return length;
}

static void
check_random_formats(void)
{
	uint64_t state = 15;
	int accepted = 0;
	int ambiguous = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		IdgenSeriesFormat format;
		char text[80];
		size_t length = random_format(text, 1 + round % 6, 16, &state);

		accepted += idgen_format_parse(text, length, &format) == NULL;
		ambiguous += !format_text_is_handled(text, length, &state);
	}
	TAP_OK(accepted > ROUNDS / 20, "many random formats are accepted");
	TAP_INT(ambiguous, 0, "and under each, a text reads back as its period, scope and number");
}

/* Does `next` give a text of the counter's under `earlier` to another counter or number? */
static bool
repeats(const IdgenSeriesFormat *earlier, IdgenNumber counter, const IdgenSeriesFormat *next)
{
	for (counter.n = 1; counter.n < 130 && counter.n <= earlier->max_number; counter.n++)
	{
		char text[IDGEN_NUMBER_MAX_BYTES];
		IdgenNumber read;

		if (idgen_format_read(next, text, idgen_format_write(earlier, &counter, text), &read) &&
			(!next->has_scope || read.scope_length > 0) &&
			(read.n != counter.n ||
			 !same_date(idgen_series_key(next, read.date),
						idgen_series_key(earlier, counter.date)) ||
			 (next->has_scope && (read.scope_length != counter.scope_length ||
								  memcmp(read.scope, counter.scope, read.scope_length) != 0))))
			return true;
	}
	return false;
}

static void
check_random_changes(void)
{
	IdgenNumber counter = {{2011, 11, 11}, "1-1", 3, 0};
	uint64_t state = 29;
	int allowed = 0;
	int repeating = 0;
	int missed = 0;

	for (int round = 0; round < 10 * ROUNDS; round++)
	{
		IdgenSeriesFormat formats[2];
		bool are_valid = true;
		char text[80];

		for (int i = 0; i < 2; i++)
			are_valid &= idgen_format_parse(text, random_format(text, 2 + round % 3, 8, &state),
											&formats[i]) == NULL;
		if (!are_valid || formats[0].reset != formats[1].reset)
			continue;
		allowed += !idgen_format_may_repeat(&formats[0], NULL, &formats[1]);
		if (!repeats(&formats[0], counter, &formats[1]))
			continue;
		repeating++;
		missed += !idgen_format_may_repeat(&formats[0], NULL, &formats[1]) ||
				  !idgen_format_may_repeat(&formats[0], &counter, &formats[1]);
	}
	TAP_OK(allowed > 1000 && repeating > 1000, "many random changes are allowed, and many repeat");
	TAP_INT(missed, 0, "but none does both");
}

static void
check_periods(const char *text, int expected)
{
	const IdgenSeriesFormat *format = parsed(text);
	int64_t top = idgen_series_max_number(format);
	int64_t previous = idgen_series_id(format, (IdgenDate){2027, 1, 1}, 0);
	int periods = 1;
	int wrong = 0;

	for (int i = 0; i < 2 * 12 * 31; i++)
	{
		IdgenDate date = {2027 + i / 372, 1 + i / 31 % 12, 1 + i % 31};
		int64_t first = idgen_series_id(format, date, 0);
		IdgenNumber number;

		periods += first != previous;
		wrong += first != previous && first <= previous + top;
		wrong += !idgen_series_split(format, first + top, &number) || number.n != top ||
				 !same_date(number.date, idgen_series_period(format, date));
		wrong += top < INT64_MAX && idgen_series_split(format, first + top + 1, &number);
		previous = first;
	}
	TAP_INT(periods, expected, "%s has so many periods in two years", text);
	TAP_INT(wrong, 0, "they rise without overlap, and an ID splits into its period and number");
}

static void
check_rules(void)
{
	IdgenTagRules daily = idgen_series_rules(parsed("{YYYY}{MM}{DD}{n:6}"), 1);
	IdgenTagRules monthly = idgen_series_rules(parsed("{YYYY}{MM}{n:1}"), 1);
	IdgenTagRules yearly = idgen_series_rules(parsed("{YYYY}{n:19}"), 1);

	TAP_INT(idgen_series_id(parsed("{YY}{MM}{DD}{n}"), march, 7), INT64_C(1507468000000000007),
			"stored IDs keep their meaning");
	TAP_INT(daily.max_step, 10000, "a batch is at most a hundredth of six digits");
	TAP_INT(idgen_series_max_margin(parsed("{n:6}")), 50000, "and the margin a twentieth");
	TAP_OK(monthly.step == 1 && monthly.max_step == 1 && yearly.max_step == 1000000,
		   "the narrowest and the widest have valid steps");
	TAP_OK(daily.max_value > monthly.max_value && monthly.max_value > yearly.max_value,
		   "series that reset differently cannot share a counter");
}

int
main(void)
{
	check_formats();
	check_random_formats();
	check_random_changes();
	check_periods("{n}", 1);
	check_periods("{YYYY}{n}", 2);
	check_periods("{YY}{MM}{n}", 24);
	check_periods("{YYYY}{MM}{DD}{n}", 2 * 12 * 31);
	check_rules();
	return tap_done();
}
