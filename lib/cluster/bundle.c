#include <cluster/messages.h>

struct bundle bundle_lacked(struct holdings ours, const struct summary *theirs)
{
    struct bundle bundle = {0};

    if (ours.admins && stamp_compare(&ours.admins->envelope.stamp, &theirs->admins) > 0)
        bundle.admins = ours.admins->envelope.encoded;
    if (ours.roster && stamp_compare(&ours.roster->envelope.stamp, &theirs->roster) > 0)
        bundle.roster = ours.roster->envelope.encoded;
    if (ours.policy && stamp_compare(&ours.policy->envelope.stamp, &theirs->policy) != 0)
        bundle.policy = ours.policy->envelope.encoded; /* even an older one may have a change that theirs lacks */
    if (ours.floor && sharing_id_compare(&ours.floor->id, &theirs->floor) > 0)
        bundle.certificate = ours.floor->encoded;
    return bundle;
}
