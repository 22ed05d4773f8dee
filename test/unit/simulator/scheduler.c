/*
 * scheduler.c
 *		Processes, time and chance, all decided by one seed.
 */
#include "simulator/scheduler.h"

#include <stdarg.h>
#include <ucontext.h>

#define MAX_PROCESSES 1100
#define STACK_SIZE 65536

/* No run needs nearly this many accesses to shared memory without time passing. */
#define MAX_BUSY_STEPS 2000000

struct Process
{
	jmp_buf beginning;
	jmp_buf resumption;
	jmp_buf handler;
	void (*body)(void *); /* NULL while the slot is free */
	void *argument;
	void *machine;
	const void *awaits;
	int64_t wakes_us;
	int64_t frozen_until_us;
	int place; /* in the queue, from 1; 0 while running */
	bool has_begun;
};

World world;
int64_t counts[COUNTS];
bool tracing;

static Process processes[MAX_PROCESSES]; /* the first is the scenario, on the program's stack */
static int used;
static int stacks_made = 1;
static Process *running;
static Process *queue[MAX_PROCESSES + 1]; /* a heap, by wakes_us */
static int queued;

static int switch_one_in;
static int64_t until_switch;
static int64_t until_freeze;
static int64_t busy_steps;
static ucontext_t maker;
static jmp_buf failed;
static char failure[300];

/* SplitMix64. */
uint64_t
random_bits(void)
{
	uint64_t bits = world.random += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

int64_t
below(int64_t bound)
{
	return (int64_t) (random_bits() % (uint64_t) bound);
}

bool
one_in(int chances)
{
	return chances > 0 && below(chances) == 0;
}

int64_t
any_scale(int64_t most)
{
	int64_t halvings = below(64 - __builtin_clzll((uint64_t) most));

	return below(most >> halvings) + 1;
}

void
violation(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(failure, sizeof(failure), format, arguments);
	va_end(arguments);
	_longjmp(failed, 1);
}

void
print_trace(const char *format, ...)
{
	va_list arguments;

	printf("# %11.6f s, process %2d: ", (double) world.now_us / SECOND,
		   (int) (running - processes));
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

/* Puts a process into the heap's hole at `place`, and restores the order. */
static void
settle(Process *process, int place)
{
	for (;;)
	{
		int child = 2 * place;
		int other;

		if (child < queued && queue[child + 1]->wakes_us < queue[child]->wakes_us)
			child++;
		if (place > 1 && process->wakes_us < queue[place / 2]->wakes_us)
			other = place / 2;
		else if (child <= queued && queue[child]->wakes_us < process->wakes_us)
			other = child;
		else
			break;
		queue[place] = queue[other];
		queue[place]->place = place;
		place = other;
	}
	queue[place] = process;
	process->place = place;
}

static void
schedule(Process *process, int64_t at_us)
{
	process->wakes_us = idgen_max(at_us, process->frozen_until_us);
	settle(process, process->place > 0 ? process->place : ++queued);
}

static void
unschedule(Process *process)
{
	Process *last = queue[queued--];

	if (last != process)
		settle(last, process->place);
	process->place = 0;
}

static _Noreturn void
run_next(void)
{
	bool has_begun;

	running = queue[1];
	unschedule(running);
	if (running->wakes_us > world.now_us + 10)
		busy_steps = 0;
	world.now_us = running->wakes_us;
	has_begun = running->has_begun;
	running->has_begun = true;
	_longjmp(has_begun ? running->resumption : running->beginning, 1);
}

void
sleep_us(int64_t us)
{
	schedule(running, world.now_us + us);
	if (_setjmp(running->resumption) == 0)
		run_next();
}

void
pause_about(int64_t most_us)
{
	int64_t grid_us = world.tempo_us / 2 + 1;
	int64_t wakes_us = world.now_us + below(most_us + 1);

	if (!one_in(4))
		wakes_us += grid_us - wakes_us % grid_us;
	sleep_us(wakes_us - world.now_us);
}

void
await(const void *event, int64_t timeout_us)
{
	running->awaits = event;
	sleep_us(timeout_us);
	running->awaits = NULL;
}

void
announce(const void *event)
{
	for (int i = 0; i < used; i++)
		if (processes[i].awaits == event && processes[i].body != NULL)
			schedule(&processes[i], world.now_us + below(3));
}

void
idgen_simulation_yield(void)
{
	if (++busy_steps > MAX_BUSY_STEPS)
		violation("processes spin without ever sleeping");
	if (--until_switch > 0 || running == processes)
		return;
	until_switch = below(2 * switch_one_in) + 1;
	until_freeze -= until_switch;
	if (until_freeze < 0 && world.freeze_one_in > 0 && !world.healed)
	{
		until_freeze = below(2 * (int64_t) world.freeze_one_in);
		counts[COUNT_FREEZES]++;
		pause_about(one_in(8) ? 8 * SECOND : any_scale(4 * world.tempo_us));
	}
	else
		sleep_us(one_in(8) ? below(40) : below(3));
}

/* Each stack is entered once.  After that a jump begins a process, which needs no system call. */
static void
enter_stack(void)
{
	if (_setjmp(processes[stacks_made].beginning) == 0)
		setcontext(&maker);
	running->body(running->argument);
	running->body = NULL;
	run_next();
}

static void
make_stack(void)
{
	static ucontext_t made;

	getcontext(&made);
	made.uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
	makecontext(&made, enter_stack, 0);
	if (made.uc_stack.ss_sp == NULL || swapcontext(&maker, &made) != 0)
		abort();
	stacks_made++;
}

Process *
spawn(void (*body)(void *), void *argument, void *machine)
{
	Process *process = processes + 1;

	while (process < processes + used && process->body != NULL)
		process++;
	if (process == processes + MAX_PROCESSES)
		violation("too many processes");
	if (process == processes + used && used++ == stacks_made)
		make_stack();
	process->body = body;
	process->argument = argument;
	process->machine = machine;
	process->awaits = NULL;
	process->frozen_until_us = 0;
	process->place = 0;
	process->has_begun = false;
	schedule(process, world.now_us + below(3));
	return process;
}

Process *
this_process(void)
{
	return running;
}

void *
this_machine(void)
{
	return running->machine;
}

jmp_buf *
error_handler(void)
{
	return &running->handler;
}

void
kill_process(Process *process)
{
	unschedule(process);
	process->body = NULL;
}

void
kill_machine(const void *machine)
{
	for (int i = 1; i < used; i++)
		if (processes[i].body != NULL && processes[i].machine == machine)
			kill_process(&processes[i]);
}

void
freeze_process(Process *process, int64_t for_us)
{
	process->frozen_until_us = idgen_max(process->frozen_until_us, world.now_us + for_us);
	schedule(process, process->wakes_us);
}

void
freeze_machine(const void *machine, int64_t for_us)
{
	for (int i = 1; i < used; i++)
		if (processes[i].body != NULL && processes[i].machine == machine)
			freeze_process(&processes[i], for_us);
}

const char *
simulate(void (*scenario)(void), uint64_t seed)
{
	world = (World){.random = seed, .tempo_us = MS};
	world.random = random_bits();
	switch_one_in = (int) ANY_OF(2, 5, 12, 40);
	until_switch = until_freeze = busy_steps = 0;
	used = 1;
	queued = 0;
	running = processes;
	*running = (Process){.has_begun = true};
	if (_setjmp(failed) != 0)
		return failure;
	scenario();
	return NULL;
}
