#!/bin/sh
# Finds the Node's name, and its provider ID where the cloud's controller cannot do without.
# Usage: identify-node.sh VARIABLES DROP_IN [CLOUD METADATA_URL]
# VARIABLES gets the kubelet's flag for the name, and DROP_IN its setting for the ID.
set -eu
export LC_ALL=C

variables=$1 drop_in=$2 cloud=${3:-} metadata=${4:-}
root=${MACHINE_ROOT:-}
record=$root/var/lib/kubelet/identity
name='' provider_id=''

fail() {
    echo "cannot identify this machine on $cloud: $1; or set --hostname-override in /etc/default/kubelet" >&2
    exit 1
}

# The kubelet's proxy is another machine, and would get its own answer.
ask() {
    path=$1
    shift
    curl -fsS --noproxy '*' --max-time 5 "$@" "$metadata/$path"
}

# The header comes from stdin, since every user can read a process's arguments.
ask_aws() {
    echo "X-aws-ec2-metadata-token: $token" | ask "latest/meta-data/$1" -H @-
}

# Fedora CoreOS writes the first file, and Flatcar the second.
afterburn() {
    cat "$root/run/metadata/afterburn" "$root/run/metadata/flatcar" 2>/dev/null |
        sed -En "s/^(AFTERBURN|COREOS)_$1=//p"
}

cloud_init() {
    [ ! -e "$root/run/cloud-init/instance-data.json" ] || cloud-init query "v1.$1" || true
}

host_name() {
    tr '[:upper:]' '[:lower:]' <"$root/proc/sys/kernel/hostname" |
        grep -Evx 'localhost([46]?\..*)?|\(none\)|' || true
}

# These clouds add a domain to the name that their API knows.
short_name() {
    { afterburn "$1" && cloud_init local_hostname && host_name; } | grep -m 1 . | cut -d . -f 1
}

on_aws() {
    if ! {
        token=$(ask latest/api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60') &&
            instance=$(ask_aws instance-id) &&
            zone=$(ask_aws placement/availability-zone) &&
            region=$(ask_aws placement/region) &&
            name=$(ask_aws local-hostname)
    }; then
        fail "the metadata service does not answer"
    fi
    # The answer has the domains of the VPC's DHCP options, while EC2's API keeps to its own.
    case $region in
    us-east-1) name=${name%%[. ]*}.ec2.internal ;;
    *) name=${name%%[. ]*}.$region.compute.internal ;;
    esac
    provider_id=aws:///$zone/$instance
}

on_azure() {
    name=$(ask 'metadata/instance/compute/name?api-version=2021-02-01&format=text' -H Metadata:true) ||
        fail "the metadata service does not answer"
}

on_openstack() {
    dmi=$root/sys/class/dmi/id
    uuid=$({
        afterburn OPENSTACK_INSTANCE_UUID
        cloud_init instance_id
        ! grep -qs OpenStack "$dmi/product_name" || cat "$dmi/product_uuid"
    } | tr A-F a-f | grep -Exm 1 '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}') ||
        fail "neither Afterburn, cloud-init nor DMI has the server's UUID"
    name=$(short_name OPENSTACK_HOSTNAME)
    provider_id=openstack:///$uuid
}

# The name is also a label's value, and goes into a certificate, which a Service's name may not.
is_valid() {
    label='[a-z0-9]([a-z0-9-]*[a-z0-9])?'
    [ ${#1} -le 63 ] && printf %s "$1" | grep -Eqxz "$label(\.$label)*" &&
        ! echo "$1" | grep -Eqx 'kubernetes|.*\.(svc|svc\.cluster|cluster\.local|default|kube-system)'
}

identify() {
    case $cloud in
    aws) on_aws ;;
    azure) on_azure ;;
    kubevirt) name=$(short_name KUBEVIRT_HOSTNAME) ;;
    openstack) on_openstack ;;
    powervs) name=$(short_name POWERVS_LOCAL_HOSTNAME) ;;
    *) name=$(host_name) ;;
    esac
    [ -n "$name" ] || [ -z "$cloud" ] || [ -n "$provider_id" ] || fail "it has no name"
    case $provider_id in *[!a-z0-9:/-]*) fail "the metadata service gave no instance's ID" ;; esac

    name=$(printf %s "$name" | tr '[:upper:]' '[:lower:]')
    if ! is_valid "$name"; then
        # The machine ID keeps apart the machines whose names end up alike.
        machine=$(cat "$root/etc/machine-id")
        name=$(printf %.54s "${name%%.*}" | tr -c a-z0-9 - | sed -E 's/^-+//; s/-+$//')
        if [ -n "$name" ]; then name=$name-$(printf %.8s "$machine"); else name=node-$machine; fi
    fi
}

mkdir -p "${variables%/*}" "${record%/*}"
case ${KUBELET_EXTRA_ARGS:-} in *--hostname-override*)
    : >"$variables"
    exit
    ;;
esac

# The kubelet's certificate is good for one name, so a machine that has joined keeps it.
if [ -s "$record" ] && [ -e "$root/var/lib/kubelet/pki/kubelet-client-current.pem" ]; then
    read -r name provider_id <"$record"
else
    identify
    echo "$name $provider_id" >"$record"
fi

echo "KUBELET_NAME_ARGS=--hostname-override=$name" >"$variables"
if [ -n "$provider_id" ]; then
    printf '{"apiVersion":"kubelet.config.k8s.io/v1beta1","kind":"KubeletConfiguration","providerID":"%s"}\n' \
        "$provider_id" >"$drop_in"
fi
