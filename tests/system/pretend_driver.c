// SPDX-License-Identifier: MIT
/* For LD_PRELOAD. Every link has the driver $PRETEND_DRIVER, and LRO while $PRETEND_LRO exists. */
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int fd, unsigned long request, struct ifreq *link);

int ioctl(int fd, unsigned long request, struct ifreq *link)
{
	const int result = (int)syscall(SYS_ioctl, fd, request, link);
	const char *lro = getenv("PRETEND_LRO") ?: "";

	if (result || request != SIOCETHTOOL)
		return result;

	struct ethtool_value *value = (void *)link->ifr_data;
	struct ethtool_drvinfo *info = (void *)link->ifr_data;

	if (value->cmd == ETHTOOL_GDRVINFO)
		snprintf(info->driver, sizeof(info->driver), "%s", getenv("PRETEND_DRIVER") ?: "");
	if (value->cmd == ETHTOOL_GFLAGS && !access(lro, F_OK))
		value->data |= ETH_FLAG_LRO;
	if (value->cmd == ETHTOOL_SFLAGS && !(value->data & ETH_FLAG_LRO))
		unlink(lro);
	return 0;
}
