/* Decides whether libfabric is worth loading, and which of its providers to use. */
#include "ofi/ofi.h"

#include "util/settings.h"
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define ADMIT_SOFTWARE "Name ofi in MINIMPI_CHANNELS to admit software providers."

/* A layered provider has a name like "verbs;ofi_rxm". */
static bool is_hardware(const struct fi_info *info)
{
    static const char *const hardware[] = {"efa", "cxi", "opx", "psm", "psm2", "usnic", "verbs"};
    const char *name = info->fabric_attr->prov_name;
    size_t length = strcspn(name, ";");
    for (size_t i = 0; i < ARRAY_LENGTH(hardware); i++)
        if (strlen(hardware[i]) == length && strncmp(name, hardware[i], length) == 0)
            return true;
    return false;
}

static bool is_local(const struct fi_info *info)
{
    return strcmp(info->fabric_attr->prov_name, "shm") == 0 ||
           strcmp(info->fabric_attr->prov_name, "sm2") == 0;
}

/* Loading can take a good part of a second, which a plain Ethernet cluster should not pay. */
static bool has_adapter(void)
{
    glob_t found;
    bool any = glob("/sys/class/{infiniband,cxi}/*", GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

static struct fi_info *ask(const struct fi_info *hints)
{
    struct fi_info *list = NULL;
    /* From 1.20, the version asked for changes structures that our headers may not know. */
    int error = libfabric.getinfo(MIN(libfabric.version(), FI_VERSION(1, 18)), NULL, NULL, 0, hints, &list);
    return error ? NULL : list;
}

/* The library lists the best first. */
static struct fi_info *first_offer(const struct fi_info *hints, bool hardware)
{
    struct fi_info *list = ask(hints), *offer = list;
    while (offer && (hardware ? !is_hardware(offer) : is_local(offer)))
        offer = offer->next;
    offer = offer ? libfabric.dupinfo(offer) : NULL;
    libfabric.freeinfo(list);
    return offer;
}

/* Some providers connect on first use, which takes both ends. Unless they do that in a thread of their own, a
 * first send waits for its receiver to enter MPI, and a busy peer looks like an unreachable one. The ofi_rxm
 * layer has such a thread; the tcp provider alone claims automatic progress, but has none. */
static struct fi_info *with_own_progress(struct fi_info *hints, struct fi_info *info)
{
    const char *name = info->fabric_attr->prov_name;
    if (info->ep_attr->protocol != FI_PROTO_RXM && strcmp(name, "tcp") != 0)
        return info;
    hints->fabric_attr->prov_name = strdup(strcmp(name, "tcp") == 0 ? "tcp;ofi_rxm" : name);
    hints->domain_attr->name = strdup(info->domain_attr->name);
    hints->addr_format = info->addr_format;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
    struct fi_info *better = first_offer(hints, false);
    libfabric.freeinfo(better ? info : NULL);
    return better ? better : info;
}

struct fi_info *ofi_choose_provider(struct reason *why)
{
    bool named = setting_given("MINIMPI_CHANNELS");
    if (!named && !has_adapter()) {
        because(why, ADMIT_SOFTWARE, "this host has no adapter for libfabric");
        return NULL;
    }
    if (!ofi_load(why))
        return NULL;
    struct fi_info *hints = libfabric.dupinfo(NULL), *info = NULL;
    if (!hints)
        fatal_errno("ask libfabric for its providers");
    hints->ep_attr->type = FI_EP_RDM;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS; /* which rules out efa-direct */
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->av_type = FI_AV_TABLE;

    /* Hardware before software, and then with RMA before without. Software may run on loopback alone. */
    for (int attempt = 0; !info && attempt < (named ? 4 : 2); attempt++) {
        bool hardware = attempt < 2;
        hints->caps = FI_MSG | (attempt % 2 ? 0 : FI_RMA) | (hardware ? FI_REMOTE_COMM : 0);
        info = first_offer(hints, hardware);
    }
    if (info)
        info = with_own_progress(hints, info);
    else if (named)
        because(why, "See what `fi_info -t FI_EP_RDM` lists, and check FI_PROVIDER.",
                "libfabric has no provider of ordered, reliable datagrams");
    else
        because(why, ADMIT_SOFTWARE, "libfabric has no hardware provider here");
    libfabric.freeinfo(hints);
    return info;
}
