/* What each node does for this client. */
#include <inttypes.h>
#include <string.h>

#include <client/all_nodes.h>
#include <hermes/flow.h>

#include "checkup.h"

static const char *node_remedy(const struct node_report *node)
{
    switch (node->status) {
    case HERMES_ERR_UNREACHABLE:
    case HERMES_ERR_TIMEOUT:
        return "start sharesd there, and let this machine through its firewall";
    case HERMES_ERR_DENIED:
        return strstr(node->problem, "--allow") ? "an administrator must run that command; the key file can stay"
                                                : "an administrator must run 'hermes grant' for this client again";
    case HERMES_ERR_NOT_FOUND:
        return "it should get a share at the next refresh; if not, see 'hermes status'";
    case HERMES_ERR_VERIFY:
        return "if it was reinstalled, run 'hermes node set'; if not, distrust it and run 'hermes node replace'";
    case HERMES_ERR_BUSY:
        return "it is overloaded, or this client is over its rate limit; see its log";
    default:
        return "see the log of sharesd there";
    }
}

static unsigned report_nodes(struct checkup *checkup, const struct signing_test *test)
{
    unsigned working = 0;

    for (const struct node_report *node = test->nodes; node < test->nodes + test->count; node++) {
        if (node->status == HERMES_OK) {
            finding(checkup, VERDICT_OK, "node %s at %s answers in %.1f ms, from epoch %" PRIu64, node->name,
                    node->address, (double)node->latency_us / 1000, node->epoch);
            working++;
        } else {
            finding(checkup, VERDICT_WARNING, "node %s at %s: %s", node->name, node->address, node->problem);
            remedy("%s", node_remedy(node));
        }
    }
    return working;
}

void check_nodes(struct checkup *checkup, const struct key_file *file)
{
    struct signing_test test;

    if (signing_test_run(&test, file) != HERMES_OK) {
        finding(checkup, VERDICT_FAILURE, "cannot ask the nodes: %s", hermes_error_message());
        remedy("mend what that names, and try again");
        return;
    }
    if (test.key_is_deleted) {
        finding(checkup, VERDICT_FAILURE, "the key has been deleted from the cluster");
        remedy("an administrator must split or generate a key, and grant it to this client");
        return;
    }
    if (test.file_is_stale) {
        finding(checkup, VERDICT_WARNING, "the nodes have a newer member list than the key file");
        remedy("hermes update %s, and keep that on a timer", checkup->key_path);
    }

    unsigned working = report_nodes(checkup, &test);
    if (test.problem[0]) {
        finding(checkup, VERDICT_FAILURE, "the nodes answer, but do not sign together: %s", test.problem);
        remedy("let the nodes through each other's firewalls, and see 'hermes status'");
    } else if (!test.can_sign) {
        finding(checkup, VERDICT_FAILURE, "%u of %zu nodes answer, and a signature needs %u that agree", working,
                test.count, test.threshold);
        remedy("mend the nodes listed above");
    } else if (working == test.threshold && working < test.count) {
        finding(checkup, VERDICT_WARNING, "no node is spare: if one more fails, so do handshakes");
        remedy("mend the nodes listed above");
    }
}
