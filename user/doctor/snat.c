// SPDX-License-Identifier: MIT
/* Whether source NAT has ports left. */
#include "doctor/exam.h"

enum { SCARCE_PERCENT = 80 };

static bool is_scarce(const struct snat_report *snat)
{
	return snat->ports && (uint64_t)snat->used * 100 >= (uint64_t)snat->ports * SCARCE_PERCENT;
}

bool check_snat_ports(struct exam *exam)
{
	bool applies = false;

	if (!exam->report)
		return false;
	REPORT_FOREACH(service, backend, exam->report) {
		const struct snat_report *snat = &backend->snat;

		applies |= snat->ports || snat->exhausted;
		if (snat->exhausted || is_scarce(snat))
			exam_report(
				exam, FINDING_FAILURE,
				"backend %s of %s %s of source NAT ports; give the service more "
				"snat-addresses, more backends or shorter timeouts",
				backend->name, service->name,
				snat->exhausted ? "has run out" : "is running out");
	}
	return applies;
}
