package dev.ringbridge.hadoop;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.contract.AbstractContractVectoredReadTest;
import org.apache.hadoop.fs.contract.AbstractFSContract;

/** Hadoop's own tests of vectored reads, on cold files without checksums. */
class RawVectoredContractTest extends AbstractContractVectoredReadTest {
  RawVectoredContractTest(String bufferType) {
    super(bufferType);
  }

  @Override
  protected AbstractFSContract createContract(Configuration conf) {
    return Contracts.coldAndRaw(conf);
  }
}
