# Bash completion for hermes. Commands and options come from its --help, so they are those of the installed release.
# shellcheck shell=bash

_hermes_commands() {
    "$@" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z]*\) .*/\1/p'
}

_hermes_options() {
    "$@" --help 2>/dev/null | sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p'
}

_hermes() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=("${COMP_WORDS[0]}") depth=1 words

    [[ ${COMP_WORDS[1]} == node || ${COMP_WORDS[1]} == admin ]] && depth=2
    if ((COMP_CWORD <= depth)); then
        words=$(_hermes_commands "${command[@]}" "${COMP_WORDS[@]:1:COMP_CWORD-1}")
    elif [[ $current == -* ]]; then
        words=$(_hermes_options "${command[@]}" "${COMP_WORDS[@]:1:depth}")
    else
        case $previous in
        config) words="openssl apache postfix dovecot dovecot-2.3 dovecot-2.4 nginx haproxy openssh java gnutls" ;;
        --allow) words="tls sign decrypt tls,decrypt sign,decrypt" ;;
        --bits) words="2048 3072 4096 8192" ;;
        --type) words="rsa p256" ;;
        --log) words="stderr syslog none" ;;
        *) words= ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _hermes hermes
