//! Live turns: events in, actions on chats out.
