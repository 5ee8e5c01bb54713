# Users and groups. The function `each_account` calls PREFIX_group and PREFIX_user for those of the config,
# with PREFIX as its argument.
#
# A group:  NAME SHOULD_EXIST PASSWORD OPTION...
# A user:   NAME SHOULD_EXIST PASSWORD KEYS UID HOME PRIMARY_GROUP GROUPS GECOS SHELL OPTION...
#
# The options are those that only groupadd or useradd takes.

# By DATABASE:NAME, the accounts that will exist.
declare -A ACCOUNTS=()

is_known() { getent "$1" -- "$2" >/dev/null; }

# DATABASE NAME FOR_WHAT. A number needs no account.
check_account() {
    [[ -z $2 || $2 == +* || -n ${ACCOUNTS[$1:$2]-} ]] || is_known "$1" "$2" ||
        fail "$3 needs ${2@Q}, which is not in this machine's /etc/$1"
}

plan_group() {
    has groupadd || fail "install groupadd first"
    if $2; then ACCOUNTS[group:$1]=yes; fi
}

plan_user() {
    local uid home group groups
    has useradd || fail "install useradd first"
    $2 || return 0
    ACCOUNTS[passwd:$1]=yes
    want "$STATE/users/$1"
    IFS=, read -ra groups <<<"$7,$8"
    for group in "${groups[@]}"; do check_account group "$group" "the user $1"; done
    if is_known passwd "$1"; then
        IFS=: read -r _ _ uid group _ home _ < <(getent passwd -- "$1")
        [[ ${5:-$uid} == "$uid" && ${6:-$home} == "$home" && (-z $7 || $7 == "$group" || $7 == "$(id -gn -- "$1")") ]] ||
            fail "the user $1 exists with another ID, home or primary group"
    elif [[ -z $7 ]]; then
        ACCOUNTS[group:$1]=yes
    fi
    # The SSH keys are for core, who may do everything on CoreOS.
    if [[ $1 == core ]] && { ! is_known passwd core || [[ -e $STATE/made-core ]]; }; then
        node file /etc/sudoers.d/hostplane-core 00440 +0:+0 true
        echo 'core ALL=(ALL) NOPASSWD: ALL' >"$CONTENT"
    fi
}

apply_group() {
    if ! $2; then
        ! is_known group "$1" || groupdel -- "$1"
        return
    fi
    is_known group "$1" || groupadd "${@:4}" -- "$1"
    if [[ -n $3 && $(getent gshadow -- "$1" | cut -d : -f 2) != "$3" ]]; then
        printf '%s\n' "$1:$3" | chgpasswd --encrypted
    fi
}

# NAME. Its password, comment, shell and further groups.
describe_account() {
    local password groups
    password=$(getent shadow -- "$1" | cut -d : -f 2) || true
    groups=$(getent group | while IFS=: read -r group _ _ members; do
        [[ ,$members, != *,"$1",* ]] || printf ,%s "$group"
    done)
    printf '%s\n' "$password:$(getent passwd -- "$1" | cut -d : -f 5,7):${groups#,}"
}

apply_user() {
    local name=$1 password=$3 record=$STATE/users/$1 changes=() options=("${@:11}")
    local now old_password='' old_rest=''
    if ! $2; then
        ! is_known passwd "$name" || userdel -- "$name"
        return
    fi
    [[ -z $8 ]] || changes+=(--groups "$8")
    [[ -z $9 ]] || changes+=(--comment "$9")
    [[ -z ${10} ]] || changes+=(--shell "${10}")
    if ! is_known passwd "$name"; then
        [[ -z $5 ]] || options+=(--uid "$5")
        [[ -z $6 ]] || options+=(--home-dir "$6")
        [[ -z $7 ]] || options+=(--gid "$7")
        if [[ -z $7 ]] && is_known group "$name"; then options+=(--gid "$name"); fi
        [[ $name != core ]] || : >"$STATE/made-core"
        # Unlike useradd's own mark for no password, this one does not make sshd refuse keys.
        useradd --password '*' --shell /bin/bash "${options[@]}" -- "$name"
    fi
    # Only what the config sets is recorded, and so put back.
    [[ ! -f $record ]] || IFS=: read -r old_password old_rest <"$record"
    now=$(describe_account "$name")
    [[ -z $password || -n $old_password ]] || old_password=${now%%:*}
    [[ ${#changes[@]} == 0 || -n $old_rest ]] || old_rest=${now#*:}
    write_record "$record" "$old_password:$old_rest"
    ((${#changes[@]} == 0)) || usermod "${changes[@]}" -- "$name" >/dev/null
    if [[ -n $password && $(getent shadow -- "$name" | cut -d : -f 2) != "$password" ]]; then
        printf '%s\n' "$name:$password" | chpasswd --encrypted
    fi
    set_keys "$name" "$4"
}
