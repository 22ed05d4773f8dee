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
	check_text("{{{n}}}{{n}}%s", 7, "{7}{n}%s");

	check_refusal("", "exactly once");
	check_refusal("{n}{n:2}", "exactly once");
	check_refusal("{DD}-{n}", "every month");
	check_refusal("{YYYY}{DD}-{n}", "every month");
	check_refusal("{MM}{DD}-{n}", "every year");
	check_refusal("{scope}{n}", "would repeat");
	check_refusal("{n}0{YYYY}{scope}", "would repeat");
	check_refusal("{scope}-{n}-{scope}", "more than once");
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

static void
check_random_formats(void)
{
	static const char *const parts[] = {"{n}",  "{n:3}", "{scope}", "{scope}", "{YYYY}", "{YY}",
										"{MM}", "{DD}",  "-",       "1",       "{{",     "}"};
	uint64_t state = 15;
	int accepted = 0;
	int ambiguous = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		IdgenSeriesFormat format;
		char text[64] = "";
		size_t length = 0;

		for (int count = round % 6; count >= 0; count--)
			length += (size_t) snprintf(text + length, sizeof(text) - length, "%s",
										parts[next_random(&state) % 12]);
		accepted += idgen_format_parse(text, length, &format) == NULL;
		ambiguous += !format_text_is_handled(text, length, &state);
	}
	TAP_OK(accepted > ROUNDS / 20, "many random formats are accepted");
	TAP_INT(ambiguous, 0, "and under each, a text reads back as its period, scope and number");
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
	check_periods("{n}", 1);
	check_periods("{YYYY}{n}", 2);
	check_periods("{YY}{MM}{n}", 24);
	check_periods("{YYYY}{MM}{DD}{n}", 2 * 12 * 31);
	check_rules();
	return tap_done();
}
