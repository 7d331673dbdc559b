package tiercel;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/** Native copies of the arguments of one call. They and their buffers last until closing. */
final class Arguments implements AutoCloseable {
  private final List<Long> blocks = new ArrayList<>();
  private final List<Long> handles = new ArrayList<>();
  private final List<Tensor> borrowed = new ArrayList<>();

  private long allocate(long bytes) {
    long block = Native.allocate(bytes);
    blocks.add(block);
    return block;
  }

  long longs(long[] values) {
    long block = allocate((long) values.length * Long.BYTES);
    Native.writeLongs(block, values);
    return block;
  }

  /** The address of an Integer, a Long or a Float, or 0 for null. */
  long number(Number value) {
    if (value == null) return 0;
    // Every supported processor is little-endian.
    long bits = value instanceof Float ? Float.floatToIntBits((Float) value) : value.longValue();
    return longs(new long[] {bits});
  }

  long text(String text) {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    if (text.indexOf(0) >= 0 || !new String(bytes, StandardCharsets.UTF_8).equals(text)) {
      throw new IllegalArgumentException("a string has a NUL or half of a surrogate pair");
    }
    long block = allocate(bytes.length);
    Native.writeBytes(block, bytes);
    return block;
  }

  long texts(Collection<String> texts) {
    long[] addresses = new long[texts.size()];
    int i = 0;
    for (String text : texts) addresses[i++] = text(text);
    return longs(addresses);
  }

  long tensors(Collection<Tensor> tensors) {
    long[] addresses = new long[tensors.size()];
    int i = 0;
    for (Tensor tensor : tensors) {
      borrowed.add(tensor);
      addresses[i++] = own(tensor.toNative(this));
    }
    return longs(addresses);
  }

  /** Frees a native tensor on closing. */
  long own(long handle) {
    handles.add(handle);
    return handle;
  }

  @Override
  public void close() {
    for (long handle : handles) Native.freeTensor(handle);
    for (long block : blocks) Native.free(block);
    borrowed.clear();
  }
}
