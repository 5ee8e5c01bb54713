//! Lists of what no cache should hold, such as all pods of a cluster.

use url::form_urlencoded::Serializer;

use crate::object::Fields;
use crate::requests::Request;
use crate::{Kind, Live, Namespace, RequestError};

const PAGE_SIZE: &str = "200";

impl Namespace<'_> {
    /// The objects that match the selector and that `keep` chooses, read from the API server a page
    /// at a time. The root lists every namespace. An absent kind has no objects.
    pub async fn fetch_where(
        &self,
        kind: &'static Kind,
        field_selector: &str,
        keep: &(dyn Fn(&Live) -> bool + Sync),
    ) -> Result<Vec<Live>, RequestError> {
        let (mut kept, mut next) = (Vec::new(), String::new());
        loop {
            let pairs = [
                ("fieldSelector", field_selector),
                ("limit", PAGE_SIZE),
                ("continue", &next),
            ];
            let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
            let path = format!("{}?{query}", self.collection(kind)?);
            let page = match self.cluster.send(&path, Request::Get).await {
                Err(error) if error.is_not_found() => return Ok(kept),
                page => page?,
            };
            let objects = page["items"].items().iter().cloned();
            kept.extend(objects.map(|json| Live::new(kind, json)).filter(keep));
            next = page["metadata"]["continue"].text().into();
            if next.is_empty() {
                return Ok(kept);
            }
        }
    }
}
