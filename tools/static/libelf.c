/*
 * Debian 13's libelf.a lacks the file with its search trees. Nothing that nodeprof links puts
 * anything into one, or the linker would miss eu_tsearch too, so a tree is only ever empty.
 */
#include <stddef.h>

void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*free_node)(void *));

__attribute__((weak)) void eu_search_tree_init(void **root)
{
	*root = NULL;
}

__attribute__((weak)) void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	(void)root;
	(void)free_node;
}
