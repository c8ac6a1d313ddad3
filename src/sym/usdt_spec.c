/* Where a USDT probe's arguments are: "SIZE@OPERAND" for each, with a negative size if signed. */
#include "sym/usdt.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

#define MAX_OPERAND 256
#define ARM64_SP 31

/* By their word in the kernel's struct pt_regs, which is ABI. */
static const char *const x86_registers[][4] = {
	{ "r15", "r15d", "r15w", "r15b" }, { "r14", "r14d", "r14w", "r14b" },
	{ "r13", "r13d", "r13w", "r13b" }, { "r12", "r12d", "r12w", "r12b" },
	{ "rbp", "ebp", "bp", "bpl" },	   { "rbx", "ebx", "bx", "bl" },
	{ "r11", "r11d", "r11w", "r11b" }, { "r10", "r10d", "r10w", "r10b" },
	{ "r9", "r9d", "r9w", "r9b" },	   { "r8", "r8d", "r8w", "r8b" },
	{ "rax", "eax", "ax", "al" },	   { "rcx", "ecx", "cx", "cl" },
	{ "rdx", "edx", "dx", "dl" },	   { "rsi", "esi", "si", "sil" },
	{ "rdi", "edi", "di", "dil" },	   [19] = { "rsp", "esp", "sp", "spl" },
};

static bool take(const char **text, const char *prefix)
{
	if (!text_starts_with(*text, prefix))
		return false;
	*text += strlen(prefix);
	return true;
}

static bool take_number(const char **text, int64_t *number)
{
	char *end;

	*number = (int64_t)strtoull(*text, &end, 0);
	if (end == *text)
		return false;
	*text = end;
	return true;
}

static bool take_x86_register(const char **text, uint8_t *word)
{
	size_t length = 0;

	if (!take(text, "%"))
		return false;
	while (isalnum((unsigned char)(*text)[length]))
		length++;
	for (size_t i = 0; i < ARRAY_SIZE(x86_registers); i++) {
		array_for_each(name, x86_registers[i]) {
			if (*name && strlen(*name) == length && take(text, *name)) {
				*word = i;
				return true;
			}
		}
	}
	return false;
}

/* What follows "(" in "(%rax)", "(%rax,%rbx)" or "(,%rbx,8)". */
static bool take_x86_address(const char **text, struct usdt_argument *argument)
{
	int64_t factor = 1;

	if (**text != ',' && !take_x86_register(text, &argument->base))
		return false;
	if (take(text, ",") && !take_x86_register(text, &argument->index))
		return false;
	if (take(text, ",") && !take_number(text, &factor))
		return false;
	if (factor != 1 && factor != 2 && factor != 4 && factor != 8)
		return false;
	argument->scale = __builtin_ctzll(factor);
	return take(text, ")");
}

/* What follows the offset, if any, in "counter(%rip)", "8+table(%rip)" or "table+8(%rip)". */
static bool take_x86_variable(const char **text, const struct usdt_syntax *syntax,
			      struct usdt_argument *argument)
{
	char name[MAX_OPERAND];
	int64_t offset = 0;
	uint64_t address;
	size_t length;

	take(text, "+");
	length = strcspn(*text, "+-(");
	text_copy(name, MIN(length + 1, sizeof(name)), *text);
	*text += length;
	take_number(text, &offset);
	if (!take(text, "(%rip)") || !syntax->find_variable)
		return false;
	address = syntax->find_variable(name, syntax->context);
	argument->value = (int64_t)(address + (uint64_t)argument->value + (uint64_t)offset);
	return address;
}

static enum usdt_place take_x86_operand(const char **text, const struct usdt_syntax *syntax,
					struct usdt_argument *argument)
{
	static const char *const high_bytes[][2] = {
		{ "%ah", "%al" }, { "%bh", "%bl" }, { "%ch", "%cl" }, { "%dh", "%dl" }
	};
	bool known;

	if (take(text, "$"))
		return take_number(text, &argument->value) ? USDT_CONSTANT : USDT_UNREADABLE;
	array_for_each(pair, high_bytes) {
		const char *low = (*pair)[1];

		if (take(text, (*pair)[0]) && take_x86_register(&low, &argument->base)) {
			argument->value = 8;
			return USDT_REGISTER;
		}
	}
	if (**text == '%')
		return take_x86_register(text, &argument->base) ? USDT_REGISTER : USDT_UNREADABLE;
	take_number(text, &argument->value);
	known = take(text, "(") ? take_x86_address(text, argument)
				: take_x86_variable(text, syntax, argument);
	return known ? USDT_MEMORY : USDT_UNREADABLE;
}

static bool take_arm64_register(const char **text, uint8_t *word)
{
	int64_t number = ARM64_SP;

	take(text, "%"); /* as libstapsdt writes them */
	if (!take(text, "sp")) {
		if (!take(text, "x") && !take(text, "w"))
			return false;
		if (!take_number(text, &number) || number < 0 || number >= ARM64_SP)
			return false;
	}
	*word = number;
	return true;
}

/* What follows "[" in "[x0]", "[sp, 12]", "[x0, x1]" or "[x0, x1, lsl 3]". */
static bool take_arm64_address(const char **text, struct usdt_argument *argument)
{
	int64_t shift = 0;

	if (!take_arm64_register(text, &argument->base))
		return false;
	if (take(text, ",") && !take_number(text, &argument->value)) {
		if (**text != 'x' || !take_arm64_register(text, &argument->index))
			return false;
		if (take(text, ",lsl") && (!take_number(text, &shift) || shift < 0 || shift > 3))
			return false;
	}
	argument->scale = shift;
	return take(text, "]");
}

static enum usdt_place take_arm64_operand(const char **text, struct usdt_argument *argument)
{
	if (take(text, "["))
		return take_arm64_address(text, argument) ? USDT_MEMORY : USDT_UNREADABLE;
	if (take(text, "xzr") || take(text, "wzr") || take_number(text, &argument->value))
		return USDT_CONSTANT;
	return take_arm64_register(text, &argument->base) ? USDT_REGISTER : USDT_UNREADABLE;
}

static struct usdt_argument parse_argument(const char *text, const struct usdt_syntax *syntax)
{
	struct usdt_argument argument = { .base = USDT_NO_REGISTER, .index = USDT_NO_REGISTER };
	const struct usdt_argument unreadable = {};
	int64_t size = 8;

	if (strchr(text, '@') && (!take_number(&text, &size) || !take(&text, "@")))
		return unreadable;
	if (size < -8 || size > 8 || __builtin_popcountll(llabs(size)) != 1)
		return unreadable;
	argument.size = llabs(size);
	argument.is_signed = size < 0;
	argument.place = syntax->machine == USDT_ARM64 ? take_arm64_operand(&text, &argument)
						       : take_x86_operand(&text, syntax, &argument);
	return argument.place == USDT_UNREADABLE || *text ? unreadable : argument;
}

/* Copies one argument, without the spaces inside its brackets or arm64's optional "#". */
static const char *take_argument(const char *text, char out[MAX_OPERAND])
{
	bool in_brackets = false;
	size_t length = 0;

	for (; *text && (*text != ' ' || in_brackets); text++) {
		in_brackets = *text == '[' || (in_brackets && *text != ']');
		if (*text != ' ' && *text != '#' && length < MAX_OPERAND)
			out[length++] = *text;
	}
	out[length < MAX_OPERAND ? length : 0] = '\0';
	return text;
}

void usdt_parse_spec(const char *arguments, const struct usdt_syntax *syntax,
		     struct usdt_spec *spec)
{
	*spec = (struct usdt_spec){};
	while (spec->count < MAX_USDT_ARGUMENTS) {
		char argument[MAX_OPERAND] = "";

		arguments += strspn(arguments, " ");
		if (!*arguments)
			break;
		arguments = take_argument(arguments, argument);
		spec->arguments[spec->count++] = parse_argument(argument, syntax);
	}
}
