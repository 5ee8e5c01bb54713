# Undoing what the records hold.

# FILE BLOCK NEW. Copies the file without the block, wherever later edits have moved that to.
copy_without() {
    local size text block
    size=$(stat -c %s -- "$2")
    cp -aT -- "$1" "$3"
    if tail -c "$size" -- "$1" | cmp -s - "$2"; then
        truncate -s "-$size" -- "$3"
    elif ! IFS= read -rd '' text <"$1" && ! IFS= read -rd '' block <"$2" && [[ $text == *"$block"* ]]; then
        local before=${text%"$block"*}
        printf %s "$before${text:${#before}+${#block}}" >"$3"
    fi
}

# RECORD PATH
withdraw_block() {
    if [[ -s $1/block ]] && is_plain_file "$2"; then
        replace "$2" copy_without "$2" "$1/block"
    fi
    rm -f "$1/block"
}

# RECORD PATH
restore_attributes() {
    local mode owner
    read -r mode owner <"$1/attributes"
    chown -- "$owner" "$2"
    chmod -- "0000$mode" "$2"
}

# FOLDER. It stops at a mount, through which it would delete a volume's data.
empty_folder() {
    local folder mount
    [[ -d $1 ]] || return 0
    folder=$(realpath -- "$1")
    while read -r mount; do
        printf -v mount %b "$mount"
        if [[ $mount == "$folder"/* ]]; then
            umount -- "$mount" || fail "cannot unmount ${mount@Q}; end what uses it, and run this again"
        fi
    done < <(findmnt --raw --noheadings --output TARGET | sort -r)
    find "$folder" -xdev -mindepth 1 -delete
}

# RECORD PATH
release_path() {
    case ${1##*/} in
    whole.* | directory.*)
        if [[ -f $1/attributes ]]; then
            [[ ! -d $2 ]] || restore_attributes "$1" "$2"
        elif [[ -d $2 && ! -L $2 ]] && ! rmdir -- "$2" 2>/dev/null; then
            say "Keeping ${2@Q}, which is not empty"
            if exists "$1/original"; then cp -aT -- "$1/original" "$2.original"; fi
        elif exists "$1/original"; then
            mkdir -p -- "${2%/*}/"
            replace "$2" cp -aT -- "$1/original"
        elif exists "$2"; then
            announce "$2"
            rm -f -- "$2"
        fi
        ;;
    part.*)
        withdraw_block "$1" "$2"
        if is_plain_file "$2" && [[ -f $1/attributes ]]; then
            restore_attributes "$1" "$2"
        elif is_plain_file "$2" && [[ ! -s $2 ]]; then
            rm -- "$2"
        fi
        ;;
    scratch.*) empty_folder "$2" ;;
    parent.*) [[ ! -d $2 ]] || rmdir -- "$2" 2>/dev/null || return 0 ;;
    esac
    rm -rf "$STATE/old"
    mv -T "$1" "$STATE/old"
    rm -rf "$STATE/old"
}

# The longest path goes first, so that a folder's content goes before the folder.
release_paths() {
    local record path records
    records=$(
        for record in "$STATE"/paths/*; do
            [[ -z ${WANTED[$record]-} ]] || continue
            IFS= read -rd '' path <"$record/path"
            echo "${#path} $record"
        done | sort -rn | cut -d ' ' -f 2
    )
    for record in $records; do
        IFS= read -rd '' path <"$record/path"
        release_path "$record" "$path"
    done
}

# This goes before their files do, without which systemd could not stop or disable them.
retire_units() {
    local record unit enabled active
    for record in "$STATE"/units/*; do
        [[ -z ${WANTED[$record]-} ]] || continue
        unit=${record##*/} && unit=${unit#*.}
        IFS=, read -r enabled active <"$record"
        case $enabled in
        '' | not-found | disabled | masked) systemctl --quiet disable -- "$unit" 2>/dev/null || true ;;
        esac
        [[ $active == active ]] || systemctl stop -- "$unit" 2>/dev/null || true
    done
}

revive_units() {
    local record unit enabled active
    for record in "$STATE"/units/*; do
        [[ -z ${WANTED[$record]-} ]] || continue
        unit=${record##*/} && unit=${unit#*.}
        IFS=, read -r enabled active <"$record"
        [[ $enabled != enabled ]] || systemctl --quiet enable -- "$unit" || say "Cannot enable $unit again"
        if [[ $active == active ]] && ! systemctl --quiet is-active -- "$unit"; then
            systemctl --no-block start -- "$unit" || say "Cannot start $unit again"
            rm -f "$STATE/pending/$unit"
        fi
        rm "$record"
    done
}

# USER KEYS. It acts as the user, who could have made the file a link to one of root's.
set_keys() {
    local home group
    IFS=: read -r _ _ _ group _ home _ < <(getent passwd -- "$1")
    [[ -n $2 || -f $home/.ssh/authorized_keys ]] || return 0
    # shellcheck disable=SC2016
    printf %s "$2" | setpriv --reuid "$1" --regid "$group" --clear-groups bash -euc '
        umask 077
        mkdir -p "$1" && cd "$1" && touch authorized_keys
        keys=$(cat)
        sed -e "/^# BEGIN hostplane$/,/^# END hostplane$/d" -e "\$a\\" authorized_keys >.hostplane-new
        [[ -z $keys ]] || printf "%s\n" "# BEGIN hostplane" "$keys" "# END hostplane" >>.hostplane-new
        if cmp -s .hostplane-new authorized_keys; then rm .hostplane-new; else mv .hostplane-new authorized_keys; fi
    ' keys "$home/.ssh" || fail "cannot write the SSH keys of $1"
}

# An account that we made stays, since it may own files or be logged in. Nobody can log in to it anew.
release_users() {
    local record name password gecos shell groups
    for record in "$STATE"/users/*; do
        [[ -z ${WANTED[$record]-} ]] || continue
        name=${record##*/}
        if getent passwd -- "$name" >/dev/null; then
            set_keys "$name" ''
            IFS=: read -r password gecos shell groups <"$record"
            if [[ -n $password ]]; then printf '%s\n' "$name:$password" | chpasswd --encrypted; fi
            [[ -z $shell ]] || usermod --comment "$gecos" --shell "$shell" --groups "$groups" -- "$name" >/dev/null
        fi
        rm "$record"
    done
}

# Undoes all that is not wanted.
release() {
    retire_units
    release_paths
    release_users
    reload_if_pending
    revive_units
}
