package body Parcels is
   function Postage (Item : Parcel) return Natural is
      Stamps : array (1 .. Item.Length) of Natural := (others => 2);
      function Extra return Natural is (if Item.Kind = Air then Item.Flight else Stamps (1));
   begin
      return Stamps'Length + Extra;
   end Postage;
end Parcels;
