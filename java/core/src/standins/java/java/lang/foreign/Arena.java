package java.lang.foreign;

/** Stands in for the type of JDK 22, at compile time only. */
public interface Arena {}
