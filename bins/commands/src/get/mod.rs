//! `hostplane get`.

mod backups;

use hostplane_backup::Location;
use hostplane_engine::{Kind, Live, kinds};
use jiff::Timestamp;

use crate::options::Options;
use crate::output;
use crate::state::{self, State};
use crate::views::{Pool, cluster_of};

/// List clusters, node pools or backups
#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub struct Flags {
    #[command(subcommand)]
    what: What,
    /// Look in every namespace
    #[arg(long, short = 'A', global = true)]
    all_namespaces: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum What {
    /// List HostedClusters
    #[command(aliases = ["cluster", "hostedclusters", "hostedcluster", "hc"])]
    Clusters(Only),
    /// List NodePools
    #[command(aliases = ["nodepool", "np"])]
    Nodepools(Only),
    /// List a cluster's backups
    #[command(alias = "backup")]
    Backups {
        /// The HostedCluster, which need not exist
        name: String,
        /// A folder, s3://BUCKET/PREFIX (or gs://, az://) or pvc://CLAIM [default: that of its schedule, else this folder]
        #[arg(long, value_name = "PLACE")]
        from: Option<Location>,
    },
}

#[derive(clap::Args)]
struct Only {
    /// Only the one of this name
    name: Option<String>,
}

type Column = (&'static str, fn(&Live) -> String);

const NAMESPACE: Column = ("NAMESPACE", |object| object.namespace().into());
const NAME: Column = ("NAME", |object| object.name().into());
const AGE: Column = ("AGE", |object| {
    let created = object.created_at();
    created
        .map(|created| age(Timestamp::now().duration_since(created).as_secs()))
        .unwrap_or_default()
});
const CLUSTER_COLUMNS: &[Column] = &[
    NAME,
    ("STATE", |cluster| {
        format!("{:?}", State::of_cluster(cluster).phase)
    }),
    ("VERSION", state::version),
    ("ENDPOINT", state::endpoint),
    AGE,
    ("MESSAGE", |cluster| State::of_cluster(cluster).message),
];
const POOL_COLUMNS: &[Column] = &[
    NAME,
    ("CLUSTER", cluster_of),
    ("STATE", |pool| format!("{:?}", State::of_pool(pool).phase)),
    ("VERSION", |pool| pool.view::<Pool>().status.version),
    ("PLATFORM", |pool| pool.view::<Pool>().spec.platform.kind),
    ("MACHINES", |pool| state::machines(pool).unwrap_or_default()),
    AGE,
    ("MESSAGE", |pool| State::of_pool(pool).message),
];

pub fn run(flags: Flags) -> anyhow::Result<()> {
    crate::execute(async {
        match &flags.what {
            What::Clusters(only) => {
                flags
                    .show(kinds::HOSTED_CLUSTER, only, CLUSTER_COLUMNS)
                    .await
            }
            What::Nodepools(only) => flags.show(kinds::NODE_POOL, only, POOL_COLUMNS).await,
            What::Backups { name, from } => {
                anyhow::ensure!(
                    !flags.all_namespaces,
                    "a name cannot be used with --all-namespaces"
                );
                backups::show(&flags.options, name, from.clone()).await
            }
        }
    })
}

impl Flags {
    async fn show(
        &self,
        kind: &'static Kind,
        only: &Only,
        columns: &[Column],
    ) -> anyhow::Result<()> {
        anyhow::ensure!(
            only.name.is_none() || !self.all_namespaces,
            "a name cannot be used with --all-namespaces"
        );
        let management = self.options.connect().await?;
        let namespace = if self.all_namespaces {
            ""
        } else {
            &management.namespace
        };
        let objects = match (&only.name, self.options.output) {
            (Some(name), Some(format)) => {
                return format.print_object(management.get(&kind.named(name)).await?.into_json());
            }
            (None, Some(format)) => {
                let all = management.list(namespace, kind).await?.into_iter();
                return format.print_list(all.map(Live::into_json).collect());
            }
            (Some(name), None) => vec![management.get(&kind.named(name)).await?],
            (None, None) => management.list(namespace, kind).await?,
        };
        if objects.is_empty() {
            let place = if self.all_namespaces {
                "any namespace".into()
            } else {
                format!("namespace {namespace}")
            };
            output::tell(&format!("There is no {} in {place}.", kind.name));
            return Ok(());
        }
        let columns: Vec<_> = self
            .all_namespaces
            .then_some(&NAMESPACE)
            .into_iter()
            .chain(columns)
            .collect();
        // A dash keeps the columns apart for awk.
        let cell = |(heading, read): &&Column, object| match read(object) {
            text if text.is_empty() && *heading != "MESSAGE" => "-".into(),
            text => text,
        };
        let mut rows = vec![
            columns
                .iter()
                .map(|(heading, _)| heading.to_string())
                .collect(),
        ];
        rows.extend(
            objects
                .iter()
                .map(|object| columns.iter().map(|column| cell(column, object)).collect()),
        );
        output::print(&output::table(&rows))
    }
}

/// In the largest unit of which there are two.
fn age(seconds: i64) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| seconds >= 2 * size)
        .unwrap_or((1, 's'));
    format!("{}{unit}", seconds.max(0) / size)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_age_is_short_and_never_negative() {
        assert_eq!(
            [-5, 119, 120, 7200, 172_799, 172_800].map(super::age),
            ["0s", "119s", "2m", "2h", "47h", "2d"]
        );
    }
}
