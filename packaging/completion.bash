# shellcheck shell=bash
# Completion for glassgpu. It asks the command, so it knows what --help knows.

_glassgpu_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# _glassgpu_value GLASSGPU OPTION PLACEHOLDER WORD. With nothing on offer, bash offers files.
_glassgpu_value() {
    if [[ $2 == --gpu ]]; then
        _glassgpu_offer "$("$1" gpus 2>/dev/null | awk '$1 ~ /^[a-z]/ { print $1 }')" "$4"
    elif [[ $3 =~ ^[a-z0-9]+(\|[a-z0-9]+)+$ ]]; then
        _glassgpu_offer "${3//|/ }" "$4"
    fi
}

_glassgpu() {
    local glassgpu=${COMP_WORDS[0]/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]} help i option
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        help=$("$glassgpu" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')
        _glassgpu_offer "$help --help --version" "$word"
        return
    fi
    help=$("$glassgpu" "${COMP_WORDS[1]}" --help 2>/dev/null) || return
    for ((i = 2; i < COMP_CWORD; i++)); do
        option=${COMP_WORDS[i]}
        if [[ $option == --?* && $help =~ \ "$option"=([^ ]+) ]]; then
            [[ ${COMP_WORDS[i + 1]} == = ]] && ((i++))
            if ((++i >= COMP_CWORD)); then
                _glassgpu_value "$glassgpu" "$option" "${BASH_REMATCH[1]}" "${word#=}"
                return
            fi
        elif [[ $option != -* && $help == *' PROGRAM ['* ]]; then
            # The rest is the program's, which the bash-completion package can complete.
            declare -F _command_offset >/dev/null && _command_offset "$i"
            return
        fi
    done
    if [[ $word == -* ]]; then
        _glassgpu_offer "$(sed -nE 's/^  (-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")" "$word"
    elif [[ ${COMP_WORDS[1]} == gpus ]]; then
        _glassgpu_value "$glassgpu" --gpu '' "$word"
    elif [[ $help == *' PROGRAM ['* && $word == [^./~]* && $word != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -f -- "$word")
    fi
}

complete -o default -F _glassgpu glassgpu
