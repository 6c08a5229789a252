/* SPDX-License-Identifier: MIT */
/* From the output of `ipvsadm-save -n` to a config. */
#ifndef RINGLB_IMPORT_IPVS_H
#define RINGLB_IMPORT_IPVS_H

#include "base/remarks.h"
#include "config/model.h"

/*
 * Returns a settled config, or NULL for text that is no such output. All that is left out or works
 * differently gets a remark. Remarks and errors start "NAME:LINE: ".
 */
struct config *ipvs_import(const char *text, size_t size, const char *name, struct remarks *remarks,
			   struct error *error);

#endif
