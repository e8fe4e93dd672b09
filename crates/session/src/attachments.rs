//! Keeping the attachments of a request within what providers take, however large the window is.

use subagent_protocol::{Attachment, Message};

use crate::Session;

/// Anthropic takes 100 images and 32 MB in a request, and Base64 adds a third to the bytes.
const MAX_ATTACHMENTS: usize = 80;
const MAX_BYTES: u64 = 20 << 20;

impl Session {
    /// The attachments of the next request, oldest first.
    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.messages().iter().flat_map(Message::attachments)
    }

    /// The changes for an [`Entry::Rewrite`](crate::Entry::Rewrite) that leave the oldest attachments out, if there are
    /// too many for one request. Those of the goal stay.
    pub fn shed_attachments(&self) -> Vec<(usize, Message)> {
        let mut count = self.attachments().count();
        let mut bytes: u64 = self.attachments().map(|attachment| attachment.size).sum();
        let mut changes = Vec::new();
        if count <= MAX_ATTACHMENTS && bytes <= MAX_BYTES {
            return changes;
        }
        for (index, message, origin) in self.context.iter() {
            // Every change to the past spoils the provider's cache, so what has been seen makes room for many more.
            let parts = if index < self.context.read_until { 2 } else { 1 };
            if count <= MAX_ATTACHMENTS / parts && bytes <= MAX_BYTES / parts as u64 {
                break;
            }
            if origin.is_pinned() || message.attachments().is_empty() {
                continue;
            }
            for attachment in message.attachments() {
                count -= 1;
                bytes -= attachment.size;
            }
            let why = "one request cannot hold so many files; open it again if you need it";
            changes.push((index, without_attachments(message, why)));
        }
        changes
    }
}

/// `message` with a note in place of each attachment, which says `why` it is left out.
pub(crate) fn without_attachments(message: &Message, why: &str) -> Message {
    let note = |attachment: &Attachment| format!("[{attachment} is left out: {why}]");
    match message {
        Message::Attachment(attachment) => Message::User(note(attachment)),
        Message::Tool(result) => {
            let mut result = result.clone();
            for attachment in std::mem::take(&mut result.attachments) {
                result.content += &format!("\n{}", note(&attachment));
            }
            Message::Tool(result)
        }
        _ => message.clone(),
    }
}

#[cfg(test)]
mod tests {
    use subagent_protocol::{Assistant, ModelReply, Part, Status, ToolCall, ToolResult};

    use super::*;
    use crate::{Entry, Fit, Role, Room, RunHeader, Setup, Source};

    fn image(name: &str) -> Attachment {
        Attachment::new(name, "image/png", name.as_bytes())
    }

    fn asked(role: Role) -> Session {
        Session::from_iter([
            Entry::Setup(Setup::new(role, "m", "")),
            Entry::Open(RunHeader::new("run".into(), "")),
            Entry::input(Source::Goal, "Look."),
            Entry::Attach(image("goal")),
        ])
    }

    fn read_images(session: &mut Session, count: usize) {
        for number in 0..count {
            let id = number.to_string();
            let call = Part::ToolCall(ToolCall::new(&id, "read", "{}"));
            let reply = ModelReply::new(Assistant::new("m", vec![call]));
            session.apply(session.reply_entry(reply, None, 0, true));
            let mut result = ToolResult::ok(&id, "");
            result.attachments.push(image(&id));
            session.apply(Entry::Result(result));
        }
    }

    fn names(session: &Session) -> Vec<&str> {
        session.attachments().map(|attachment| attachment.name.as_str()).collect()
    }

    #[test]
    fn old_images_make_room_in_the_window_and_the_goals_stays() {
        let mut session = asked(Role::Leaf);
        read_images(&mut session, 4);
        assert!(session.request_tokens(0) > 5 * 1600);
        let Fit::Shorten(changes) = session.plan_fit(&Room::new(8000, None, 0), |_| true) else {
            panic!("nothing was elided");
        };
        session.apply(Entry::Rewrite(changes));
        assert_eq!(names(&session), ["goal", "3"]);
    }

    #[test]
    fn a_summary_names_the_images_that_it_replaces() {
        let mut session = asked(Role::Leaf);
        read_images(&mut session, 2);
        let excerpt = session.excerpt(session.older_part(0).unwrap(), 1000);
        assert!(excerpt.text.contains("the image \"0\""), "{}", excerpt.text);
        session.apply(session.summary_entry(&excerpt, "Seen.", Default::default()));
        assert_eq!(names(&session), ["goal", "1"]);
    }

    #[test]
    fn an_unread_image_that_cannot_fit_is_left_out_with_a_note() {
        let mut session = asked(Role::Leaf);
        read_images(&mut session, 1);
        for entry in session.fit(3000, None, 0) {
            session.apply(entry);
        }
        assert_eq!(names(&session), ["goal"]);
        assert!(format!("{:?}", session.messages()).contains("is left out"));
    }

    #[test]
    fn too_many_images_are_shed_whatever_the_window() {
        let mut session = asked(Role::Leaf);
        read_images(&mut session, MAX_ATTACHMENTS);
        session.apply(Entry::Rewrite(session.shed_attachments()));
        assert_eq!(names(&session)[..2], ["goal", "41"]);
        assert_eq!(session.shed_attachments(), []);
    }

    #[test]
    fn a_refused_image_is_not_sent_again() {
        for role in [Role::Leaf, Role::TopLevel] {
            let mut session = asked(role);
            session.apply(Entry::Withdraw { refused: true });
            assert_eq!(names(&session), [""; 0]);
        }
        let mut session = asked(Role::Leaf);
        read_images(&mut session, 2);
        session.apply(Entry::Withdraw { refused: true });
        assert_eq!(names(&session), ["goal", "0"]);
    }

    #[test]
    fn a_checkpoint_holds_the_description_and_not_the_bytes() {
        let mut session = asked(Role::Leaf);
        session.apply(Entry::End(Status::Success));
        session.weight = 1_000_000;
        let stored = session.checkpoint_if_due().unwrap().encode();
        let restored = Session::from_iter(Entry::decode_all(&[stored]).unwrap());
        assert_eq!(restored.messages(), session.messages());
        assert_eq!(restored.request_tokens(0), session.request_tokens(0));
        assert!(restored.attachments().all(|attachment| attachment.bytes.is_none()));
    }
}
