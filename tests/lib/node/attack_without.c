/* Runs one attack, or all, against a protocol that lacks the checks named: attack_without ATTACK|all [FUNCTION:TEXT]...
 * With none named it is the control, in which every attack must fail. */
#include <stdio.h>
#include <string.h>

#include "attacker.h"
#include "skip_checks.h"

static char **skipped;
static unsigned skips;

bool check_is_skipped(const char *function, const char *text)
{
    size_t length = strlen(function);

    for (char **check = skipped; *check; check++) {
        if (strncmp(*check, function, length) == 0 && (*check)[length] == ':' && strstr(text, *check + length + 1)) {
            skips++;
            return true;
        }
    }
    return false;
}

static bool is_chosen(const char *choice, const char *name)
{
    bool chosen = strcmp(choice, "all") == 0 || strcmp(choice, name) == 0;

    if (chosen)
        puts(name);
    return chosen;
}

int main(int argc, char **argv)
{
    unsigned runs = 0;

    if (argc < 2)
        return 2;
    skipped = argv + 2;
    for (enum trick trick = WRONG_VALUE; trick < TRICKS; trick++) {
        if (is_chosen(argv[1], trick_names[trick])) {
            besiege_with(trick, 1);
            besiege_with(trick, 2);
            runs++;
        }
    }
    for (const struct attack *attack = attacks; attack->name; attack++) {
        if (is_chosen(argv[1], attack->name)) {
            attack->run();
            runs++;
        }
    }
    printf("%u attacks have failed, with %u checks skipped\n", runs, skips);
    return runs > 0 && (skips > 0) == (argc > 2) ? 0 : 2;
}
