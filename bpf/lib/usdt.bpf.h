/* The arguments of the USDT probe that fired. src/sym/usdt_spec.c says where they are. */
#pragma once

#include "lib/hook.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_USDT_SPECS);
	__type(key, uint32_t);
	__type(value, struct usdt_spec);
} usdt_specs SEC(".maps");

static __always_inline const struct usdt_spec *usdt_spec(void *ctx)
{
	uint32_t index = whole_cookie(ctx).usdt_spec;

	return bpf_map_lookup_elem(&usdt_specs, &index);
}

static __always_inline uint64_t usdt_register(void *ctx, uint8_t word)
{
	uint64_t value = 0;

	if (word != USDT_NO_REGISTER)
		bpf_probe_read_kernel(&value, sizeof(value), (uint64_t *)ctx + word);
	return value;
}

/*
 * Argument `index`, from 0, widened to 64 bits. Returns 0, or -1 where the probe has none or it
 * cannot be read.
 */
static __noinline int usdt_read(void *ctx, uint32_t index, uint64_t *out)
{
	const struct usdt_spec *spec = usdt_spec(ctx);
	const struct usdt_argument *argument;
	uint64_t value = 0, address, position = index;
	uint32_t size, unused_bits;

	__asm__ volatile("" : "+r"(position));
	if (!spec || position >= MAX_USDT_ARGUMENTS)
		return -1;
	argument = &spec->arguments[position];
	size = ((argument->size - 1) & 7) + 1;
	switch (argument->place) {
	case USDT_CONSTANT:
		value = argument->value;
		break;
	case USDT_REGISTER:
		value = usdt_register(ctx, argument->base) >> (argument->value & 63);
		break;
	case USDT_MEMORY:
		address = usdt_register(ctx, argument->base) + argument->value +
			  (usdt_register(ctx, argument->index) << (argument->scale & 3));
		if (bpf_probe_read_user(&value, size, (void *)address))
			return -1;
		break;
	default:
		return -1;
	}
	unused_bits = 64 - 8 * size;
	value <<= unused_bits;
	*out = argument->is_signed ? (uint64_t)((int64_t)value >> unused_bits)
				   : value >> unused_bits;
	return 0;
}

/* The same, with 0 for what cannot be read. */
static __always_inline uint64_t usdt_argument(void *ctx, uint32_t index)
{
	uint64_t value = 0;

	usdt_read(ctx, index, &value);
	return value;
}
