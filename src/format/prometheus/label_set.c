#include "format/prometheus/label_set.h"

#include <string.h>

#include "base/text.h"
#include "format/prometheus/workload.h"

static void add_label(struct label_set *set, const char *name, const char *value)
{
	set->names[set->count] = name;
	text_escape(set->values[set->count++], MAX_LABEL_SIZE, value, "");
}

static void add_pod_labels(struct label_set *set, const char *service)
{
	char copy[MAX_LABEL_SIZE], *rest = copy;
	char *namespace, *pod;

	text_copy(copy, sizeof(copy), service);
	namespace = strsep(&rest, "/");
	pod = strsep(&rest, "/");
	if (!rest || strchr(rest, '/'))
		return;
	add_label(set, "namespace", namespace);
	add_label(set, "pod", pod);
	add_label(set, "container", rest);
	pod[workload_name_length(pod)] = '\0';
	add_label(set, "workload", pod);
}

void label_set_fill(struct label_set *set, const struct series_name *name,
		    const struct write_options *options)
{
	const char *const *labels = metric_catalog[name->metric].labels;

	set->count = 0;
	add_label(set, "service", name->service);
	if (options && options->pod_labels)
		add_pod_labels(set, name->service);
	/* To Prometheus an empty label is no label. */
	for (size_t i = 0; labels[i]; i++)
		if (name->labels[i] && *name->labels[i])
			add_label(set, labels[i], name->labels[i]);
}
