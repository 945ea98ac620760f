#include <stdio.h>
#include <string.h>

#include <hermes/array.h>
#include <hermes/bytes.h>
#include <hermes/file.h>

#include "admin/admin_commands.h"
#include "admin/endorsement.h"
#include "admin/enrol.h"
#include "admin/succession.h"
#include "admin/survey.h"

#define UNUSED __attribute__((unused))
#define EVERYTHING ((struct selection){.everything = true})
#define FORCE_STRANDED "go on although too few nodes answer, and pass over the keys that cannot be reshared"

enum {
    NODE_LIST_LIMIT = 1024 * 1024
};

static hermes_status no_such_node(const char *name)
{
    return FAIL(HERMES_ERR_NOT_FOUND, "there is no node named %s; 'hermes status' lists them", name);
}

static hermes_status find_node(struct member *out, const struct cluster *cluster, const char *name)
{
    const struct recorded_node *node = records_node_named(&cluster->folder.records, name);

    if (!node)
        return no_such_node(name);
    *out = node->member;
    return node_require_endorsed(cluster, node);
}

/* Also true of one that an earlier run of the same command took out. */
static bool is_known(const struct cluster *cluster, const char *name)
{
    const struct records *records = &cluster->folder.records;

    return records_node_named(records, name) || records_withdrawn(records, WITHDRAWN_NODE, name) ||
           node_name_in_use(cluster, name);
}

static hermes_status add(struct cluster *cluster, UNUSED const void *request)
{
    const char *const *words = cluster->options->words;
    struct member node;

    TRY(member_parse(&node, &cluster->folder.records.root, words[0], words[1], words[2]));
    TRY(enrol_node(cluster, &node));
    TRY(node_endorse(records_node_named(&cluster->folder.records, node.name), cluster->identity));
    printf("Node %s is at %s.\n", node.name, node.addresses);
    return HERMES_OK;
}

static hermes_status change(struct cluster *cluster, const struct member *node)
{
    const struct recorded_node *same = records_node_with(&cluster->folder.records, &node->identity.channel);

    REQUIRE(!same || same->former || strcmp(same->member.name, node->name) == 0, HERMES_ERR_EXISTS,
            "that token is already recorded, as node %s; to use it, run 'hermes node replace %s %s'", same->member.name,
            node->name, same->member.name);
    TRY(enrol_contact(cluster, node));
    TRY(survey(cluster, EVERYTHING));
    TRY(succeed_node(cluster, node->name, node));
    printf("Node %s is at %s.\n", node->name, node->addresses);
    return HERMES_OK;
}

static hermes_status set(struct cluster *cluster, UNUSED const void *request)
{
    const struct options *options = cluster->options;
    struct member node;

    TRY(survey(cluster, EVERYTHING));
    TRY(find_node(&node, cluster, options->words[0]));
    for (size_t i = 1; i < options->word_count; i++) {
        const char *word = options->words[i];
        if (strchr(word, ':') || !strstr(word, "hermes-"))
            TRY(member_set_addresses(&node, word));
        else
            TRY(token_parse_for(&node.identity, &cluster->folder.records.root, TOKEN_NODE, word));
    }
    return change(cluster, &node);
}

static hermes_status replace(struct cluster *cluster, UNUSED const void *request)
{
    const char *const *words = cluster->options->words;
    struct member successor;

    if (words[2])
        TRY(member_parse(&successor, &cluster->folder.records.root, words[0], words[1], words[2]));
    TRY(survey(cluster, EVERYTHING));
    if (!is_known(cluster, words[0]))
        return no_such_node(words[0]);
    if (words[2])
        return change(cluster, &successor);

    REQUIRE(strcmp(words[0], words[1]) != 0, HERMES_ERR_INVALID, "a node cannot replace itself; name another");
    TRY(find_node(&successor, cluster, words[1]));
    TRY(succeed_node(cluster, words[0], &successor));
    printf("Node %s has replaced %s.\n", words[1], words[0]);
    return HERMES_OK;
}

static hermes_status remove_node(struct cluster *cluster, UNUSED const void *request)
{
    const char *name = cluster->options->words[0];

    TRY(survey(cluster, EVERYTHING));
    if (!is_known(cluster, name))
        return no_such_node(name);
    TRY(succeed_node(cluster, name, NULL));
    printf("Node %s is removed.\n", name);
    return HERMES_OK;
}

static hermes_status forget(struct cluster *cluster, UNUSED const void *request)
{
    struct records *records = &cluster->folder.records;
    const char *name = cluster->options->words[0];
    bool known = is_known(cluster, name);

    for (size_t i = records->leftover_count; i-- > 0;) {
        if (strcmp(records_node_with(records, &records->leftovers[i].node)->member.name, name) != 0)
            continue;
        ARRAY_REMOVE(records->leftovers, records->leftover_count, i);
        known = true;
    }
    if (!known)
        return no_such_node(name);
    printf("The old shares of %s count as destroyed.\n", name);
    return HERMES_OK;
}

static int run(const struct usage *usage, enum access access, command_fn *command, int argc, char **argv)
{
    struct options options;

    options_parse(&options, usage, NULL, argc, argv);
    return cluster_run(&options, access, command, NULL);
}

/* Takes the next line that is neither blank nor a comment off a writable text. False at the end. */
static bool next_listed(struct options *node, char **rest)
{
    for (char *line; (line = strsep(rest, "\r\n"));) {
        line[strcspn(line, "#")] = '\0';
        node->word_count = 0;
        for (char *word; (word = strtok_r(line, " \t", &line)); node->word_count++)
            if (node->word_count < WORDS_MAX)
                node->words[node->word_count] = word;
        if (node->word_count > 0)
            return true;
    }
    return false;
}

static hermes_status add_listed(size_t *failures, const struct options *options)
{
    const char *path = options->words[0];
    AUTO_BUFFER struct hermes_buffer text = {0};
    AUTO_FREE struct options *nodes = NULL;
    struct options node = *options;
    size_t count = 0;

    TRY(hermes_file_read(path, NODE_LIST_LIMIT, &text));
    hermes_buffer_consume(&text, byte_order_mark_size(hermes_buffer_bytes(&text)));
    hermes_write_u8(&text, 0);
    TRY(hermes_buffer_status(&text));
    REQUIRE(strlen((char *)text.data) == text.size - 1, HERMES_ERR_MALFORMED, "%s is not plain text; save it as UTF-8",
            path);
    for (char *rest = (char *)text.data; next_listed(&node, &rest);) {
        REQUIRE(node.word_count == WORDS_MAX, HERMES_ERR_MALFORMED,
                "%s: the line that begins with \"%.40s\" is not NAME HOST:PORT TOKEN", path, node.words[0]);
        struct options *slot = ARRAY_APPEND(nodes, count);
        REQUIRE_MEMORY(slot);
        *slot = node;
    }
    REQUIRE(count > 0, HERMES_ERR_MALFORMED, "%s lists no node", path);

    TRY(cluster_stay_unlocked(options));
    for (size_t i = 0; i < count; i++)
        *failures += cluster_run(&nodes[i], ACCESS_ADMIN, add, NULL) != CLI_SUCCESS;
    cluster_lock_again();
    return HERMES_OK;
}

static int command_add(int argc, char **argv)
{
    static const struct usage usage = {
        .arguments = "NAME HOST:PORT[,HOST:PORT] TOKEN\nFILE",
        .about = "Records a running node, so that keys can be split over it.\v"
                 "Give the addresses at which servers and other nodes reach it, and the token that 'sharesd init' "
                 "printed. A FILE has these three words on a line for each node, as the playbook writes them. Existing "
                 "keys keep their nodes until 'hermes reshare KEY --nodes ...'.",
        .least = 1,
        .most = 3,
        .force = "record it although it does not answer",
    };
    struct options options;
    size_t failures = 0;

    options_parse(&options, &usage, NULL, argc, argv);
    if (options.word_count == WORDS_MAX)
        return cluster_run(&options, ACCESS_ADMIN, add, NULL);
    if (options.word_count > 1 || access(options.words[0], F_OK) != 0)
        return usage_error(argv[0], "too few arguments; it takes NAME HOST:PORT TOKEN, or a file that lists them");
    return cli_finish(add_listed(&failures, &options)) == CLI_SUCCESS && !failures ? CLI_SUCCESS : CLI_FAILURE;
}

static int command_set(int argc, char **argv)
{
    static const struct usage usage = {
        .arguments = "NAME HOST:PORT[,HOST:PORT] [TOKEN]\nNAME TOKEN",
        .about = "Gives a node new addresses, a new identity or both, and reshares its keys.",
        .least = 2,
        .most = 3,
        .force = FORCE_STRANDED,
        .can_wait = true,
    };

    return run(&usage, ACCESS_ADMIN, set, argc, argv);
}

static int command_replace(int argc, char **argv)
{
    static const struct usage usage = {
        .arguments = "NAME HOST:PORT[,HOST:PORT] TOKEN\nNAME OTHER",
        .about = "Moves a node's place in every key to a new machine.\v"
                 "The first form gives the new machine the old one's name; in the second it is a recorded node. The "
                 "old one may be dead, unless it holds an additive key. Its shares and identity become useless.",
        .least = 2,
        .most = 3,
        .force = FORCE_STRANDED,
        .can_wait = true,
    };

    return run(&usage, ACCESS_ADMIN, replace, argc, argv);
}

static int command_remove(int argc, char **argv)
{
    static const struct usage usage = {
        .arguments = "NAME",
        .about = "Reshares every key without a node, so that its shares and identity become useless.\v"
                 "Nothing changes if a key would be left with too few nodes.",
        .least = 1,
        .most = 1,
        .force = FORCE_STRANDED,
        .can_wait = true,
    };

    return run(&usage, ACCESS_ADMIN, remove_node, argc, argv);
}

static int command_forget(int argc, char **argv)
{
    static const struct usage usage = {
        .arguments = "NAME",
        .about = "Ends the warnings about a departed node's old shares, once you have destroyed its disk.",
        .least = 1,
        .most = 1,
    };

    return run(&usage, ACCESS_RECORD, forget, argc, argv);
}

int command_node(int argc, char **argv)
{
    static const struct cli_command commands[] = {
        {"add", "record a node", command_add},
        {"set", "change its addresses or identity", command_set},
        {"replace", "move its keys to a new machine", command_replace},
        {"remove", "reshare every key without it", command_remove},
        {"forget", "declare a departed node's old shares destroyed", command_forget},
    };

    return cli_dispatch(argc, argv, "Manages the nodes that hold shares.", commands, COUNT_OF(commands));
}
