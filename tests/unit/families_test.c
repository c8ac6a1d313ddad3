/* The lists of events and of families agree with what the families say of themselves. */
#include "session/families.h"
#include "unit.h"

static void each_family_comes_after_those_that_it_requires(void **state)
{
	(void)state;
	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		assert_int_equal(all_families[id]->id, id);
		assert_true(all_families[id]->requires < FAMILY_BIT(id));
	}
}

static void each_event_has_a_family_that_measures_it(void **state)
{
	uint32_t measured = 0;

	(void)state;
	array_for_each(family, all_families)
		if ((*family)->events != ALL_EVENTS)
			measured |= (*family)->events;
	assert_int_equal(measured, EVENT_BIT(EVENT_COUNT) - 1);
}

static void each_event_can_be_chosen_as_its_row_spells_it(void **state)
{
	(void)state;
	for (enum event_id id = 0; id < EVENT_COUNT; id++) {
		const struct event_type *type = &event_types[id];
		struct event_set set;

		event_set_default(&set);
		assert_int_equal(event_set_parse(&set, type->example ?: type->name, NULL), 0);
		assert_int_equal(set.events[0].id, id);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_family_comes_after_those_that_it_requires),
		cmocka_unit_test(each_event_has_a_family_that_measures_it),
		cmocka_unit_test(each_event_can_be_chosen_as_its_row_spells_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
