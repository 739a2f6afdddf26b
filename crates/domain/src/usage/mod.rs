//! Accounting for tokens: what each turn spent, what that costs, and reports of it.

mod prices;
mod report;
mod spending;

pub use prices::{Price, Prices};
pub use report::{ReportBuilder, UsageGrouping, UsageQuery, UsageReport, UsageRow, UsageTotal};
pub use spending::{Spending, UsageSum};
