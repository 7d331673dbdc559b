package tiercel;

import java.util.Objects;

/** One turn of a chat. Its content stays text, whatever special tokens it spells. */
public final class Message {
  private final String role;
  private final String content;

  /** The usual roles are "system", "user" and "assistant". */
  public Message(String role, String content) {
    this.role = Objects.requireNonNull(role);
    this.content = Objects.requireNonNull(content);
  }

  public String role() {
    return role;
  }

  public String content() {
    return content;
  }
}
