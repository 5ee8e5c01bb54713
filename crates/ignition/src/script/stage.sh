# What the function `describe` calls to list the pool's config. Each file is made ready and verified in
# $WORK, and nothing else on the machine changes.
# shellcheck disable=SC2034 # The other parts of the script use these variables.

# The columns of the table of paths. The content of row N is in $WORK/files/N.
KINDS=() PATHS=() MODES=() OWNERS=() OVERWRITES=() TARGETS=() RECORDS=()
# STATE.NAME for each unit.
UNITS=()
# Further arguments of curl.
DOWNLOAD=()

# KIND PATH MODE OWNER OVERWRITE [TARGET]. The owner is USER:GROUP. What is empty stays as it is.
node() {
    local kind=$1
    CONTENT=$WORK/files/${#PATHS[@]} SUBJECT=$2
    : >"$CONTENT"
    KINDS+=("$1") PATHS+=("$2") MODES+=("$3") OWNERS+=("$4") OVERWRITES+=("$5") TARGETS+=("${6-}")
    [[ $kind == part || $kind == directory ]] || kind=whole
    RECORDS+=("$(record_of "$kind" "$2")")
    want "${RECORDS[-1]}"
}

# PATH. Prints where its content is, if it has any.
staged() {
    local row
    for row in "${!PATHS[@]}"; do
        if [[ ${PATHS[row]} == "$1" ]]; then printf %s "$WORK/files/$row"; fi
    done
}

# The content that follows is an authority to trust for downloads.
authority() {
    local bundle
    CONTENT=$WORK/authorities SUBJECT="an authority for downloads"
    if [[ ! -e $CONTENT ]]; then
        for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
            [[ ! -f $bundle ]] || cat "$bundle"
        done >"$CONTENT"
        DOWNLOAD+=(--cacert "$CONTENT")
    fi
    echo >>"$CONTENT"
}

# FILE HASH
has_hash() {
    [[ $("${2%%-*}sum" <"$1") == "${2#*-} "* ]]
}

# COMPRESSION HASH. As in Ignition, the hash is that of the inflated content.
add_piece() {
    local piece=$WORK/files/piece
    if [[ -n $1 ]]; then
        gzip -dc <"$piece" >"$piece.inflated" || fail "the content of ${SUBJECT@Q} is not gzip"
        mv "$piece.inflated" "$piece"
    fi
    [[ -z $2 ]] || has_hash "$piece" "$2" || fail "the content of ${SUBJECT@Q} does not have the hash $2"
    cat "$piece" >>"$CONTENT"
}

# BASE64 COMPRESSION HASH
inline() {
    printf %s "$1" | base64 -d >"$WORK/files/piece"
    add_piece "$2" "$3"
}

# REQUEST ARGUMENT... The request is a config of curl's, since a URL or a header may hold a secret.
download() {
    local deadline=$((SECONDS + TIMEOUT)) answer status protocols=http,https
    [[ $1 != 'url = "https:'* ]] || protocols=https
    while :; do
        answer=$(printf %s "$1" | curl --disable --config - --silent --show-error --globoff \
            --proto "=$protocols" --connect-timeout 30 --speed-time 60 --output "$WORK/files/piece" \
            --write-out '%{http_code} %{redirect_url}' "${DOWNLOAD[@]}" "${@:2}") && status=0 || status=$?
        case $status,$answer in
        0,2* | 0,3??' '?*) REDIRECT=${answer#* } && return ;;
        0,408* | 0,429* | 0,5*) ;;
        0,*) fail "cannot download ${SUBJECT@Q}: status ${answer%% *}" ;;
        # These are a forbidden protocol, a full disk, a loop of redirects and an untrusted certificate.
        1,* | 23,* | 47,* | 60,*) fail "cannot download ${SUBJECT@Q}" ;;
        esac
        ((SECONDS < deadline)) || fail "cannot download ${SUBJECT@Q}: status ${answer%% *}"
        sleep 3
    done
}

# REQUEST COMPRESSION HASH
remote() {
    if [[ -n $3 ]] && is_plain_file "$SUBJECT" && has_hash "$SUBJECT" "$3"; then
        cat -- "$SUBJECT" >>"$CONTENT"
        return
    fi
    say "Downloading ${SUBJECT@Q}"
    : >"$WORK/files/piece"
    download "$1"
    # curl would send the request's headers on to the next host, which Ignition does not.
    if [[ -n $REDIRECT ]]; then
        [[ $1 != 'url = "https:'* || $REDIRECT == https:* ]] || fail "the download of ${SUBJECT@Q} leaves HTTPS"
        REDIRECT=${REDIRECT//\\/%5C}
        download "url = \"${REDIRECT//\"/%22}\"" --location
    fi
    add_piece "$2" "$3"
}

# STATE NAME. The state is enabled, disabled, masked or kept.
unit() {
    UNITS+=("$1.$2")
    want "$STATE/units/$1.$2"
}

# Ubuntu and Debian look for authorities elsewhere than Fedora.
copy_trust_anchors() {
    local row name
    for row in "${!PATHS[@]}"; do
        name=${PATHS[row]#/etc/pki/ca-trust/source/anchors/}
        if [[ ${KINDS[row]} == file && $name != */* ]] && has update-ca-certificates; then
            node file "/usr/local/share/ca-certificates/hostplane-${name%.crt}.crt" 00644 +0:+0 true
            cat "$WORK/files/$row" >"$CONTENT"
        fi
    done
}

# PATH. Something else writes it for the kubelet, and it is put back like a file of ours.
generated() {
    [[ -n $(staged "$1") ]] || node generated "$1" '' : true
}

# The kubelet's unit writes these, and unpacks the plug-ins over those that the machine has.
list_generated() {
    local archive names name
    generated /etc/kubernetes/kubelet.conf.d/10-provider.conf
    [[ -z $(staged /opt/bin/reserve-for-system) ]] || generated /etc/kubernetes/kubelet.conf.d/20-reserved.conf
    archive=$(staged /opt/cni/cni-plugins.tgz)
    [[ -n $archive ]] || return 0
    generated /opt/cni/bin/.unpacked
    names=$(tar -tzf "$archive") || fail "the CNI plug-ins are no archive"
    while read -r name; do
        [[ -z $name || $name == */ ]] || generated "/opt/cni/bin/${name#./}"
    done <<<"$names"
}
