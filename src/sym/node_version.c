#include "sym/node_version.h"

#include <ctype.h>
#include <string.h>

/* What process.versions is made from. Its first member is Node's own, a std::string. */
#define METADATA "_ZN4node11per_process8metadataE"

static bool is_version(const char text[MAX_NODE_VERSION])
{
	size_t length = strnlen(text, MAX_NODE_VERSION);

	return length < MAX_NODE_VERSION && isdigit((unsigned char)text[0]) && strchr(text, '.') &&
	       strspn(text, "0123456789abcdefghijklmnopqrstuvwxyz.-+") == length;
}

bool node_version_read(const struct module *node, struct memory *memory,
		       char version[MAX_NODE_VERSION])
{
	char text[MAX_NODE_VERSION];
	struct symbol metadata;
	uint64_t characters;

	if (binary_find_symbol(node->binary, SYMBOLS_EXPORTED, METADATA, &metadata) &&
	    binary_find_symbol(node->binary, SYMBOLS_ALL, METADATA, &metadata))
		return false;
	if (memory_read(memory, node->bias + metadata.address, &characters, sizeof(characters)) ||
	    memory_read(memory, characters, text, sizeof(text)) || !is_version(text))
		return false;
	memcpy(version, text, sizeof(text));
	return true;
}
