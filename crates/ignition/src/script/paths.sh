# Putting the staged files, folders and links in place.

# FILE TEXT
write_record() {
    printf '%s\n' "$2" >"$STATE/next"
    mv -T "$STATE/next" "$1"
}

# RECORD PATH. Only the first call counts, which sees the path as the machine had it.
remember() {
    local new=$STATE/new
    [[ ! -d $1 ]] || return 0
    rm -rf "$new"
    mkdir "$new"
    printf '%s\0' "$2" >"$new/path"
    if [[ $1 == */directory.* && -d $2 || $1 == */part.* && -f $2 ]]; then
        stat -Lc '%a +%u:+%g' -- "$2" >"$new/attributes"
    elif [[ $1 != */scratch.* ]] && exists "$2"; then
        cp -aT -- "$2" "$new/original"
        [[ -L $2 ]] || sync "$new/original"
    fi
    mv -T "$new" "$1"
}

make_parents() {
    local parent=${1%/*}
    [[ ! -d $parent/ ]] || return 0
    make_parents "$parent"
    remember "$(record_of parent "$parent")" "$parent"
    mkdir -- "$parent"
}

# FOLDER... Pods fill these. One that is empty now is emptied again on leaving.
claim_scratch() {
    local folder record
    for folder; do
        record=$(record_of scratch "$folder")
        want "$record"
        [[ -n $(ls -A -- "$folder" 2>/dev/null) ]] || remember "$record" "$folder"
    done
}

# ROW
is_in_place() {
    local path=${PATHS[$1]}
    case ${KINDS[$1]} in
    directory) [[ -d $path ]] ;;
    file) is_plain_file "$path" && cmp -s -- "$WORK/files/$1" "$path" ;;
    link) [[ -L $path && $(readlink -- "$path" && echo .) == "${TARGETS[$1]}"$'\n.' ]] ;;
    hard) [[ $path -ef ${TARGETS[$1]} ]] ;;
    unmasked) [[ $(readlink -- "$path") != /dev/null ]] ;;
    generated) true ;;
    part) is_plain_file "$path" && cmp -s "$WORK/files/$1" "${RECORDS[$1]}/block" && holds "$path" "$WORK/files/$1" ;;
    esac
}

# FILE BLOCK
holds() {
    [[ -s $2 ]] || return 0
    copy_without "$1" "$2" "$WORK/files/piece"
    ! cmp -s -- "$1" "$WORK/files/piece"
}

# ROW PATH. A new owner clears the set-user-ID bit, so the mode comes second.
set_attributes() {
    [[ ${OWNERS[$1]} == : ]] || chown --no-dereference -- "${OWNERS[$1]%:}" "$2"
    [[ -z ${MODES[$1]} ]] || chmod -- "${MODES[$1]}" "$2"
}

# ROW NEW
copy_row() {
    install -T -m 600 -- "$WORK/files/$1" "$2"
    set_attributes "$1" "$2"
}

# FILE BLOCK NEW
copy_with() {
    cp -aT -- "$1" "$3"
    cat "$2" >>"$3"
}

# PATH. A unit of the config that names it is restarted.
announce_to_readers() {
    local row
    # The credential changes every few hours, and a kubelet that has joined has no use for it.
    [[ $1 != /etc/kubernetes/bootstrap-kubeconfig ]] || return 0
    for row in "${!PATHS[@]}"; do
        if [[ ${PATHS[row]} == /etc/systemd/system/* && $(<"$WORK/files/$row") == *"$1"* ]]; then
            announce "${PATHS[row]}"
        fi
    done
}

# ROW
change_path() {
    local path=${PATHS[$1]} record=${RECORDS[$1]} content=$WORK/files/$1
    [[ ${KINDS[$1]} == directory ]] || announce_to_readers "$path"
    case ${KINDS[$1]} in
    directory)
        rm -f -- "$path"
        mkdir -- "$path"
        ;;
    file) replace "$path" copy_row "$1" ;;
    link) replace "$path" ln -sT -- "${TARGETS[$1]}" ;;
    hard) replace "$path" ln -T -- "${TARGETS[$1]}" ;;
    unmasked) announce "$path" && rm -- "$path" ;;
    part)
        withdraw_block "$record" "$path"
        cp "$content" "$STATE/next"
        mv -T "$STATE/next" "$record/block"
        [[ -e $path ]] || { install -T -m 644 /dev/null "$path" && set_attributes "$1" "$path"; }
        replace "$path" copy_with "$path" "$content"
        ;;
    esac
}

apply_paths() {
    local row path
    for row in "${!PATHS[@]}"; do
        path=${PATHS[row]}
        if [[ ${KINDS[row]} == unmasked ]] && is_in_place "$row"; then continue; fi
        make_parents "$path"
        remember "${RECORDS[row]}" "$path"
        is_in_place "$row" || change_path "$row"
        set_attributes "$row" "$path"
    done
}
