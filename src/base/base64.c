#include "base/base64.h"

int base64_digit(char byte)
{
	if (byte >= 'A' && byte <= 'Z')
		return byte - 'A';
	if (byte >= 'a' && byte <= 'z')
		return byte - 'a' + 26;
	if (byte >= '0' && byte <= '9')
		return byte - '0' + 52;
	if (byte == '+')
		return 62;
	return byte == '/' ? 63 : -1;
}

size_t base64_decode(char *text)
{
	unsigned bits = 0, bit_count = 0;
	size_t size = 0;
	int digit;

	for (const char *at = text; (digit = base64_digit(*at)) >= 0; at++) {
		bits = (bits << 6 | digit) & 0xffff;
		bit_count += 6;
		if (bit_count >= 8) {
			bit_count -= 8;
			text[size++] = (char)(bits >> bit_count);
		}
	}
	text[size] = '\0';
	return size;
}
