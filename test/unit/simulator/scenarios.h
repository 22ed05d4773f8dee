/*
 * scenarios.h
 *		What the simulator runs.  Each checks safety under faults, and progress once they heal.
 */
#ifndef IDGEN_SCENARIOS_H
#define IDGEN_SCENARIOS_H

extern void simulate_single(void);
extern void simulate_failover(void);
extern void simulate_copies(void);
extern void simulate_sequence(void);
extern void simulate_fleet(void);

/* Prints the load on the coordinator, as TAP comments. */
extern void simulate_crowd(void);

#endif
