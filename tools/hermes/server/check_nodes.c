/* What each node does for this client. */
#include <inttypes.h>

#include <client/all_nodes.h>
#include <hermes/flow.h>

#include "checkup.h"
#include "refusal.h"

static const char *node_remedy(const struct node_report *node)
{
    switch (node->status) {
    case HERMES_ERR_UNREACHABLE:
    case HERMES_ERR_TIMEOUT:
        return "if 'hermes status' shows it up, a firewall or a route keeps this machine from that address; if not, "
               "start sharesd there";
    case HERMES_ERR_DENIED:
        return "it may have missed a change, or be the first to know of one; see 'hermes status'";
    case HERMES_ERR_NOT_FOUND:
        return "it should get a share at the next refresh; if not, see 'hermes status'";
    case HERMES_ERR_VERIFY:
        return "if it was reinstalled, run 'hermes node set'; if not, distrust it and run 'hermes node replace'";
    case HERMES_ERR_BUSY:
        return "it is overloaded or stopping; see its log";
    default:
        return "see the log of sharesd there";
    }
}

/* A node may lie or lag, so the grant is blamed only if the key cannot sign, and more nodes refuse the client for one
 * reason than serve it. Returns one of those, or NULL. */
static const struct node_report *find_refuser(const struct signing_test *test)
{
    const struct node_report *refuser = NULL;
    unsigned counts[REFUSALS] = {0};
    unsigned most = signing_test_count_ready(test);

    for (size_t i = 0; !test->can_sign && i < test->count; i++) {
        enum refusal refusal = refusal_in(test->nodes[i].problem);
        if (refusal != REFUSAL_NONE && ++counts[refusal] > most) {
            most = counts[refusal];
            refuser = &test->nodes[i];
        }
    }
    return refuser;
}

static void report_node(struct checkup *checkup, const struct key_file *file, const struct node_report *node,
                        enum refusal blamed)
{
    const enum refusal refusal = refusal_in(node->problem);

    if (node->status == HERMES_OK) {
        finding(checkup, VERDICT_OK, "node %s at %s answers in %.1f ms, from epoch %" PRIu64, node->name, node->address,
                (double)node->latency_us / 1000, node->epoch);
    } else if (refusal != REFUSAL_NONE && refusal == blamed) {
        finding(checkup, VERDICT_OK, "node %s at %s answers, and refuses this client", node->name, node->address);
    } else {
        finding(checkup, VERDICT_WARNING, "node %s at %s: %s", node->name, node->address, node->problem);
        if (refusal == REFUSAL_SOURCE || refusal == REFUSAL_RATE) /* these can rightly differ from node to node */
            remedy_refusal(file, refusal);
        else
            remedy("%s", node_remedy(node));
    }
}

static void blame_grant(struct checkup *checkup, const struct key_file *file, const char *problem)
{
    finding(checkup, VERDICT_FAILURE, "the grant does not let this server sign: %s", problem);
    remedy_refusal(file, refusal_in(problem));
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

    checkup->nodes_sign = test.can_sign;
    const unsigned working = signing_test_count_ready(&test);
    const struct node_report *refuser = find_refuser(&test);
    for (size_t i = 0; i < test.count; i++)
        report_node(checkup, file, &test.nodes[i], refuser ? refusal_in(refuser->problem) : REFUSAL_NONE);

    if (refuser) {
        blame_grant(checkup, file, refuser->problem);
    } else if (refusal_in(test.problem) != REFUSAL_NONE) {
        blame_grant(checkup, file, test.problem);
    } else if (test.problem[0]) {
        finding(checkup, VERDICT_FAILURE, "the nodes answer, but do not sign together: %s", test.problem);
        remedy("let the nodes through each other's firewalls, and see 'hermes status'");
    } else if (signing_test_count_in_reach(&test) == 0) {
        finding(checkup, VERDICT_FAILURE, "no node can be reached from this machine");
        remedy(
            "look first at this machine's own firewall and network, which must let it connect to the addresses above");
    } else if (!test.can_sign) {
        finding(checkup, VERDICT_FAILURE, "%u of %zu nodes answer, and a signature needs %u that agree", working,
                test.count, test.threshold);
        remedy("mend the nodes listed above");
    } else if (working == test.threshold && working < test.count) {
        finding(checkup, VERDICT_WARNING, "no node is spare: if one more fails, so do handshakes");
        remedy("mend the nodes listed above");
    }
}
