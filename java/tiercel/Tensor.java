package tiercel;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * An input or an output: elements in row-major order, or a container of other tensors. Its memory
 * is Java's, so it needs no closing and outlives any model. With no dimensions, it is a scalar.
 */
public final class Tensor {
  /** In the order of the C API's kinds. */
  public enum Kind {
    TENSOR,
    SEQUENCE,
    OPTIONAL,
    MAP
  }

  private final Kind kind;
  private final ElementType type;
  private final long[] shape;
  // One of these three is set.
  private final ByteBuffer data;
  private final String[] strings;
  private final List<Tensor> items;

  private Tensor(ElementType type, long[] shape, ByteBuffer data, String[] strings) {
    this.kind = Kind.TENSOR;
    this.type = type;
    this.shape = shape;
    this.data = data;
    this.strings = strings;
    this.items = null;
  }

  private Tensor(Kind kind, List<Tensor> items) {
    this.kind = kind;
    this.type = null;
    this.shape = null;
    this.data = null;
    this.strings = null;
    this.items = Collections.unmodifiableList(new ArrayList<>(items));
    if (this.items.contains(null)) throw new NullPointerException("an item is null");
  }

  /** A tensor of zeros. Fill it through {@link #buffer}, and use it for many runs. */
  public static Tensor allocate(ElementType type, long... shape) {
    long[] sizes = shape.clone();
    return new Tensor(type, sizes, ByteBuffer.allocateDirect(byteCount(type, sizes)), null);
  }

  /**
   * A tensor that shares a direct buffer's bytes, from its position to its limit. Runs read and
   * write them with no copy, in {@link ByteOrder#nativeOrder}, which must be the buffer's order.
   */
  public static Tensor wrap(ByteBuffer buffer, ElementType type, long... shape) {
    if (!buffer.isDirect()) throw new IllegalArgumentException("expected a direct buffer");
    if (type.bytes() > 1 && buffer.order() != ByteOrder.nativeOrder()) {
      throw new IllegalArgumentException("expected a buffer in ByteOrder.nativeOrder()");
    }
    long[] sizes = shape.clone();
    ByteBuffer data = buffer.slice();
    requireCount("bytes", byteCount(type, sizes), data.remaining(), sizes);
    return new Tensor(type, sizes, data, null);
  }

  /** A copy of the values, like the other methods of this name. */
  public static Tensor of(float[] values, long... shape) {
    Tensor tensor = allocateFor(ElementType.FLOAT32, values.length, shape);
    tensor.buffer().asFloatBuffer().put(values);
    return tensor;
  }

  public static Tensor of(double[] values, long... shape) {
    Tensor tensor = allocateFor(ElementType.FLOAT64, values.length, shape);
    tensor.buffer().asDoubleBuffer().put(values);
    return tensor;
  }

  public static Tensor of(int[] values, long... shape) {
    Tensor tensor = allocateFor(ElementType.INT32, values.length, shape);
    tensor.buffer().asIntBuffer().put(values);
    return tensor;
  }

  public static Tensor of(long[] values, long... shape) {
    Tensor tensor = allocateFor(ElementType.INT64, values.length, shape);
    tensor.buffer().asLongBuffer().put(values);
    return tensor;
  }

  public static Tensor of(boolean[] values, long... shape) {
    Tensor tensor = allocateFor(ElementType.BOOL, values.length, shape);
    for (int i = 0; i < values.length; ++i) tensor.data.put(i, (byte) (values[i] ? 1 : 0));
    return tensor;
  }

  public static Tensor of(String[] values, long... shape) {
    long[] sizes = shape.clone();
    requireCount("elements", count(sizes, 1), values.length, sizes);
    return new Tensor(ElementType.STRING, sizes, null, values.clone());
  }

  public static Tensor sequence(List<Tensor> items) {
    return new Tensor(Kind.SEQUENCE, items);
  }

  /** Null gives an empty one. */
  public static Tensor optional(Tensor item) {
    List<Tensor> none = Collections.emptyList();
    return new Tensor(Kind.OPTIONAL, item == null ? none : Collections.singletonList(item));
  }

  /** Both have one dimension, of the same size. */
  public static Tensor map(Tensor keys, Tensor values) {
    return new Tensor(Kind.MAP, Arrays.asList(keys, values));
  }

  public Kind kind() {
    return kind;
  }

  public ElementType type() {
    require(items == null, "a tensor");
    return type;
  }

  public long[] shape() {
    require(items == null, "a tensor");
    return shape.clone();
  }

  /** A new view of the elements, in native order. Writing to it changes the tensor. */
  public ByteBuffer buffer() {
    require(data != null, "numbers");
    return data.duplicate().order(ByteOrder.nativeOrder());
  }

  /** What a container holds. A map has its keys, and then its values. */
  public List<Tensor> items() {
    require(items != null, "a container");
    return items;
  }

  /** A copy of the elements, which must be of this type, like the other methods that end so. */
  public float[] toFloatArray() {
    float[] values = new float[countOf(ElementType.FLOAT32)];
    buffer().asFloatBuffer().get(values);
    return values;
  }

  public double[] toDoubleArray() {
    double[] values = new double[countOf(ElementType.FLOAT64)];
    buffer().asDoubleBuffer().get(values);
    return values;
  }

  public int[] toIntArray() {
    int[] values = new int[countOf(ElementType.INT32)];
    buffer().asIntBuffer().get(values);
    return values;
  }

  public long[] toLongArray() {
    long[] values = new long[countOf(ElementType.INT64)];
    buffer().asLongBuffer().get(values);
    return values;
  }

  public boolean[] toBooleanArray() {
    boolean[] values = new boolean[countOf(ElementType.BOOL)];
    for (int i = 0; i < values.length; ++i) values[i] = data.get(i) != 0;
    return values;
  }

  public String[] toStringArray() {
    return Arrays.copyOf(strings, countOf(ElementType.STRING));
  }

  @Override
  public String toString() {
    return items == null ? type + Arrays.toString(shape) : kind + " of " + items.size();
  }

  boolean isWritable() {
    return data != null && !data.isReadOnly();
  }

  /** The caller frees the handle. */
  long toNative(Arguments arguments) {
    if (items != null) {
      return Native.createContainer(kind.ordinal(), arguments.tensors(items), items.size());
    }
    long address = data != null ? Native.addressOf(data) : arguments.texts(Arrays.asList(strings));
    return Native.wrapTensor(address, type.code, shape.length, arguments.longs(shape));
  }

  static Tensor copyOfNative(long handle) {
    long[] facts = Native.describeTensor(handle);
    Kind kind = Kind.values()[(int) facts[0]];
    if (kind != Kind.TENSOR) {
      List<Tensor> items = new ArrayList<>();
      for (int i = 0; i < facts[1]; ++i) items.add(copyOfNative(Native.itemOf(handle, i)));
      return new Tensor(kind, items);
    }
    ElementType type = ElementType.of(facts[2]);
    long[] shape = Native.readLongs(facts[4], (int) facts[3]);
    if (type == ElementType.STRING) return of(Native.texts(facts[5], count(shape, 1)), shape);
    Tensor tensor = allocate(type, shape);
    Native.readTensor(handle, Native.addressOf(tensor.data), tensor.data.capacity());
    return tensor;
  }

  private void require(boolean holds, String expected) {
    if (!holds) throw new IllegalStateException("expected " + expected + ", found " + this);
  }

  private int countOf(ElementType expected) {
    require(type == expected, expected.toString());
    return count(shape, 1);
  }

  private static Tensor allocateFor(ElementType type, int elements, long[] shape) {
    requireCount("elements", count(shape, 1), elements, shape);
    return allocate(type, shape);
  }

  private static int byteCount(ElementType type, long[] shape) {
    if (type == ElementType.STRING) throw new IllegalArgumentException("strings have no buffer");
    return count(shape, type.bytes());
  }

  private static int count(long[] shape, int perElement) {
    double count = perElement; // It is exact as far as it matters, and cannot wrap around.
    for (long size : shape) {
      if (size < 0) throw new IllegalArgumentException("a negative size: " + size);
      count *= size;
    }
    if (count <= Integer.MAX_VALUE) return (int) count;
    throw new IllegalArgumentException("over Java's limit of 2 GB: " + Arrays.toString(shape));
  }

  private static void requireCount(String unit, int expected, int found, long[] shape) {
    if (expected == found) return;
    String wanted = expected + " " + unit + " for " + Arrays.toString(shape);
    throw new IllegalArgumentException("expected " + wanted + ", found " + found);
  }
}
