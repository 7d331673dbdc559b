package tiercel;

import java.util.Arrays;

/** What a model declares about one of its inputs or outputs. */
public final class ValueInfo {
  private final String name;
  private final Tensor.Kind kind;
  private final ElementType type;
  private final long[] shape;
  private final String[] dimensionNames;
  private final boolean mayBeLeftOut;

  // From Native.describeValue.
  ValueInfo(long[] facts) {
    name = Native.text(facts[0]);
    kind = Tensor.Kind.values()[(int) facts[1]];
    type = ElementType.of(facts[2]);
    int rank = (int) facts[3];
    shape = rank < 0 ? null : Native.readLongs(facts[4], rank);
    dimensionNames = rank < 0 ? null : Native.texts(facts[5], rank);
    mayBeLeftOut = facts[6] != 0;
  }

  public String name() {
    return name;
  }

  public Tensor.Kind kind() {
    return kind;
  }

  /** For a container, that of its innermost tensors or of its map's values. */
  public ElementType type() {
    return type;
  }

  /** Has -1 for a dimension that is not fixed. Null if the rank is not fixed. */
  public long[] shape() {
    return shape == null ? null : shape.clone();
  }

  /** Has "" for a dimension that is fixed or has no name. Null if the rank is not fixed. */
  public String[] dimensionNames() {
    return dimensionNames == null ? null : dimensionNames.clone();
  }

  /** Whether it is an input that has a default, or is an optional. */
  public boolean mayBeLeftOut() {
    return mayBeLeftOut;
  }

  @Override
  public String toString() {
    return name + ": " + type + (shape == null ? "" : Arrays.toString(shape));
  }
}
