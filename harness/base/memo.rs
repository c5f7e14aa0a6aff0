//! A cache for answers that take time to work out.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;

/// Answers that are worked out once, however many ask at the same time.
pub struct Memo<V, K = String>(RefCell<HashMap<K, Rc<OnceCell<V>>>>);

impl<V, K> Default for Memo<V, K> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<V: Clone, K: Hash + Eq> Memo<V, K> {
    /// The answer for `key`. Only the first caller's `work` is run.
    pub async fn get<F: Future<Output = V>>(&self, key: K, work: impl FnOnce() -> F) -> V {
        let cell = self.0.borrow_mut().entry(key).or_default().clone();
        // Boxed, so that a caller's future is small and may be recursive.
        cell.get_or_init(|| Box::pin(work())).await.clone()
    }
}

/// A [`Memo`] of work that can fail. A failure is remembered too, so the work is not tried again.
pub type TryMemo<V, K = String> = Memo<Result<V, Rc<anyhow::Error>>, K>;

impl<V: Clone, K: Hash + Eq> TryMemo<V, K> {
    /// Like [`Memo::get`]. If the work fails, every caller gets an error with the same message.
    pub async fn try_get<F>(&self, key: K, work: impl FnOnce() -> F) -> Result<V>
    where
        F: Future<Output = Result<V>>,
    {
        let work = || async { work().await.map_err(Rc::new) };
        let result = self.get(key, work).await;
        result.map_err(|error| anyhow!("{error:#}"))
    }
}
